import { chunksOf } from '../chunks.js';
import type { Eviction, PollReply, PollRequest, ShardListener } from '../poll.types.js';
import type { Shard } from '../schedule.source.js';
import type {
  Amendment,
  Put,
  Removal,
  ScriptCall,
  StoredDeadLetter,
  WriteResult,
  WriteStatus,
} from '../store.types.js';
import { ScheduledLua } from './scheduled-lua.js';
import { amendArgs, amendScript } from './scripts/amend.script.js';
import {
  importDeadLetterScript,
  kindOf,
  removeDeadLetterScript,
} from './scripts/dead-letters.script.js';
import { evictArgs, evictScript } from './scripts/evict.script.js';
import { expireMarkersScript } from './scripts/markers.script.js';
import { openScript } from './scripts/open.script.js';
import { decodePollReply } from './scripts/poll-reply.js';
import { pollArgs, pollScript } from './scripts/poll.script.js';
import { declareScript, putArgs, putScript } from './scripts/put.script.js';
import { rebuildScript } from './scripts/rebuild.script.js';
import { removeArgs, removeGroupScript, removeScript } from './scripts/remove.script.js';
import { saveLedgerScript } from './scripts/roster.script.js';
import type { ShardLink } from './shard-link.js';
import { ShardReader } from './shard-reader.js';
import type { Subscriptions } from './subscriptions.js';
import { escapeText, unescapeText, US } from './text.js';
import { type Answer, BATCH_ITEMS, type Share } from './write-queue.js';

/** The letters with which writing scripts answer. */
const STATUSES: Record<string, WriteStatus> = {
  '.': 'done',
  p: 'paused',
  u: 'unchanged',
  x: 'exists',
  '?': 'missing',
  c: 'declared',
  '!': 'conflict',
  i: 'imported',
};

/** One hash slot's worth of keys. */
export class RedisShard extends ShardReader implements Shard {
  readonly lua: ScheduledLua;
  /** The start of its channels, which scripts derive from a key. */
  private readonly channelBase: string;

  constructor(
    link: ShardLink,
    private readonly subscriptions: Subscriptions,
  ) {
    super(link);
    this.lua = new ScheduledLua(link);
    this.channelBase = link.connection.keyPrefix + link.base;
  }

  now(): number {
    return this.link.now();
  }

  onDataLost(listener: () => void): void {
    this.link.onDataLost = listener;
  }

  /** Resolves to the server's eviction policy, or an empty text. */
  async open(): Promise<string> {
    return (await this.link.run<string>(openScript)).body;
  }

  put(puts: readonly Put[]): Promise<WriteResult[]> {
    return collect(
      puts.map((put) =>
        this.queue.share(put.definition.declared ? declareScript : putScript, putArgs(put)),
      ),
    );
  }

  remove(removals: readonly Removal[]): Promise<WriteResult[]> {
    return collect(removals.map((removal) => this.queue.share(removeScript, removeArgs(removal))));
  }

  async amend(amendment: Amendment): Promise<WriteResult> {
    return resultAt(await this.queue.alone(amendScript, amendArgs(amendment)), 0);
  }

  async removeGroup(group: string): Promise<{ removed: number; more: boolean }> {
    const { text } = await this.queue.alone(removeGroupScript, [escapeText(group)]);
    const [removed, left] = text.split(' ').map(Number);
    return { removed, more: left > 0 };
  }

  async importDeadLetter(letter: StoredDeadLetter, marker: string): Promise<boolean> {
    const names = [letter.id, letter.handler].map(escapeText);
    const args = [marker, kindOf(letter), ...names, JSON.stringify(letter)];
    return (await this.queue.alone(importDeadLetterScript, args)).text === '.';
  }

  async removeDeadLetter(id: string): Promise<boolean> {
    return (await this.queue.alone(removeDeadLetterScript, [escapeText(id)])).text === '.';
  }

  async expireMarkers(markers: readonly string[]): Promise<void> {
    for (const chunk of chunksOf(markers, BATCH_ITEMS)) {
      await this.queue.alone(expireMarkersScript, chunk);
    }
  }

  async saveLedger(ledger: string, revision: number): Promise<boolean> {
    return (await this.queue.alone(saveLedgerScript, [`${revision}`, ledger])).text === '.';
  }

  async poll(request: PollRequest): Promise<PollReply> {
    const { body, now } = await this.link.run<string>(pollScript, pollArgs(request));
    const reply = decodePollReply(body, now, request);
    if (reply.unheard) void this.subscriptions.repair(this.channelBase);
    return reply;
  }

  listen(replica: string, listener: ShardListener): Promise<void> {
    return this.subscriptions.set(this.channelBase, {
      channels: [`${this.channelBase}wake`, `${this.channelBase}replica:${replica}`],
      onChange: () => listener(0),
      onMessage: (message) => {
        const [due, handler] = message.split(US);
        listener(Number(due) || 0, handler ? unescapeText(handler) : undefined);
      },
    });
  }

  async evict(eviction: Eviction): Promise<number> {
    const args = evictArgs(eviction);
    let cursor = '0';
    let total = 0;
    do {
      const { body } = await this.link.run<[string, number]>(evictScript, [cursor, ...args]);
      cursor = body[0];
      total += body[1];
    } while (cursor !== '0');
    return total;
  }

  async rebuild(restart: boolean): Promise<boolean> {
    return (await this.link.run<number>(rebuildScript, [restart ? '1' : ''])).body === 1;
  }

  runScript(call: ScriptCall): Promise<string | undefined> {
    return this.lua.run(call);
  }

  retireFences(): Promise<void> {
    return this.lua.retireFences();
  }
}

function resultAt({ text, now }: Answer, position: number): WriteResult {
  return { status: STATUSES[text[position]], now };
}

/** Waits for every call that the items went into, so that none is under way after a rejection. */
async function collect(shares: Share[]): Promise<WriteResult[]> {
  if (shares.length === 1) return [resultAt(await shares[0].answer, shares[0].position)];
  const calls = [...new Set(shares.map(({ answer }) => answer))];
  await Promise.allSettled(calls);
  const answers = new Map<Promise<Answer>, Answer>();
  for (const call of calls) answers.set(call, await call);
  return shares.map(({ answer, position }) => resultAt(answers.get(answer)!, position));
}
