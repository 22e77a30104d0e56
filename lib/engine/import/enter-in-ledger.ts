import type { Shard } from '../../source/schedule.source.js';
import { type LedgerEntry, parseLedger } from '../declarations/ledger.js';
import type { Movable } from './import.types.js';

/** A declared schedule that no replica holds ages and is removed only if the ledger has it. */
export async function enterInLedger(shard: Shard, entries: readonly Movable[]): Promise<void> {
  const declared = entries.flatMap((entry): LedgerEntry[] =>
    'put' in entry && entry.put.definition.declared
      ? [{ id: entry.id, definitions: [], dormant: entry.dormant }]
      : [],
  );
  while (declared.length > 0) {
    const { revision } = await shard.roster();
    const ledger = parseLedger(await shard.ledger());
    const known = new Set(ledger.map(({ id }) => id));
    const missing = declared.filter(({ id }) => !known.has(id));
    if (missing.length === 0) return;
    if (await shard.saveLedger(JSON.stringify([...ledger, ...missing]), revision)) return;
  }
}
