import fc from 'fast-check';
import { begun, ENDED, freshEntry, retried } from '../../../lib/schedule/entry/entry.js';
import { NO_POLICY } from '../../../lib/schedule/policy/policy.js';
import type { Claim, Settlement } from '../../../lib/source/poll.types.js';
import type { Shard } from '../../../lib/source/schedule.source.js';
import type { StoredSchedule } from '../../../lib/source/store.types.js';
import { buried, HOUR, oneOff, recurring, TestReplica } from './sources.js';

export const START = Date.UTC(2030, 0, 1, 0, 50);
const IDS = ['a', 'b', 'c'];
const HANDLERS = ['mail', 'sms'];

const id = fc.constantFrom(...IDS);
const offset = fc.constantFrom(-5000, -1000, 0, 0, 1000, 3 * HOUR);
const definition = {
  handler: fc.constantFrom('mail', 'mail', 'mail', 'sms'),
  group: fc.constantFrom(undefined, undefined, 'g'),
  policy: fc.constantFrom(NO_POLICY, NO_POLICY, NO_POLICY, { priority: 3 }, { overlap: 'allow' }),
  payload: fc.constantFrom(undefined, '1', '2'.repeat(2000)),
};
const step = (weight: number, kind: string, fields = {}) => ({
  weight,
  arbitrary: fc.record({ kind: fc.constant(kind), ...fields }),
});

/** Every kind of write and move, on few ids, so that they meet. */
export const plays = fc.array(
  fc.oneof(
    step(4, 'put', { id, offset, repeats: fc.boolean(), succeeds: fc.boolean(), ...definition }),
    step(1, 'debounce', { id }),
    step(2, 'edit', { id, offset, retimes: fc.boolean(), ...definition }),
    step(1, 'delete', { id, byGroup: fc.boolean() }),
    step(2, 'pause', { id, paused: fc.boolean() }),
    step(6, 'trigger', { id }),
    step(8, 'claim', { replica: fc.nat(1) }),
    step(8, 'settle', {
      pick: fc.nat(),
      offset,
      move: fc.constantFrom(
        'complete',
        'complete',
        'last',
        'keep',
        'retry',
        'release',
        'park',
        'skip',
        'advance',
        'bury',
      ),
    }),
    step(2, 'crash', { replica: fc.nat(1) }),
    step(2, 'time', { ms: fc.constantFrom(1000, 1000, 3 * HOUR) }),
  ),
  { minLength: 40, maxLength: 70 },
);

/** Plays steps on a shard, and says after each what any source must agree on. */
export class Player {
  private readonly replicas: TestReplica[];
  private runs: { claim: Claim; replica: number }[] = [];
  private triggers = 0;

  constructor(private readonly shard: Shard) {
    this.replicas = [0, 1].map(() => new TestReplica(shard, HANDLERS));
  }

  async play(step: any, now: number) {
    const answer = await this.apply(step, now);
    // A poll removes the finished schedules whose time is up.
    await this.replicas[0].poll({ limit: 0 });
    const stored = (await this.shard.read(IDS)) as (StoredSchedule | null)[];
    const { handlers } = await this.shard.tally();
    const counts = HANDLERS.map((name) =>
      Object.entries({ ...handlers.get(name), parked: 0, ready: 0 })
        .filter(([, value]) => value)
        .sort(),
    );
    const schedules = stored.map((found) => {
      if (!found) return null;
      const { definition, entry, paused, held, running, sides } = found;
      return { definition, entry, paused, held, running, sides: sides.map(textOf).sort() };
    });
    return JSON.parse(JSON.stringify({ answer, counts, schedules }));
  }

  private async apply(step: any, now: number): Promise<unknown> {
    const { shard } = this;
    const { id, handler, group, policy, payload } = step;
    const fields = { handler, group, policy, payload };
    switch (step.kind) {
      case 'put': {
        const put = (step.repeats ? recurring : oneOff)(id, now + step.offset, fields);
        const [old] = (await shard.read([id])) as StoredSchedule[];
        const succeeds = step.succeeds && step.repeats && old?.definition.handler === handler;
        const [{ status, replaced }] = await shard.put([
          { ...put, succeeds: succeeds ? { skipped: 2 } : undefined },
        ]);
        return [status, replaced?.count];
      }
      case 'debounce':
        return (
          (await shard.put([{ ...oneOff(id, 2000), relative: true, maxWait: 2500 }]))[0].due! > 0
        );
      case 'edit': {
        const [old] = (await shard.read([id])) as StoredSchedule[];
        if (!old) return undefined;
        const timing = step.retimes ? { aside: true, entry: freshEntry(now + step.offset) } : {};
        const definition = { ...old.definition, ...fields };
        return (await shard.amend({ id, definition, ...timing })).status;
      }
      case 'delete':
        return step.byGroup ? shard.removeGroup('g') : (await shard.remove([{ id }]))[0].status;
      case 'pause':
        return (await shard.amend({ id, paused: step.paused })).status;
      case 'trigger':
        return (await shard.amend({ id, trigger: `t${++this.triggers}` })).status;
      case 'claim':
        return this.claim(step.replica);
      case 'settle':
        return this.runs.length > 0 && this.settle(step.pick % this.runs.length, step, now);
      case 'crash': {
        const result = await shard.evict({ replica: this.replicas[step.replica].id });
        this.replicas[step.replica] = new TestReplica(shard, HANDLERS);
        this.runs = this.runs.filter(({ replica }) => replica !== step.replica);
        return result;
      }
    }
    return undefined;
  }

  /** Until nothing more comes, since a poll may only have filed or parked what it met. */
  private async claim(replica: number) {
    const claims: Claim[] = [];
    const passes = { 'quarantine:3': 9, 'quarantine:4': 9, 'quarantine:5': 9 };
    for (let polls = 0; polls < 3; polls++) {
      claims.push(...(await this.replicas[replica].poll({ passes })).claims);
    }
    const nameOf = ({ id, side, busy, entry }: Claim) => `${id} ${side} ${busy} ${textOf(entry)}`;
    claims.sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
    this.runs.push(...claims.map((claim) => ({ claim, replica })));
    return claims.map(nameOf);
  }

  private async settle(index: number, step: any, now: number) {
    const { claim: hold, replica } = this.runs[index];
    const next = freshEntry(now + step.offset);
    const repeats = hold.definition.recurrence !== undefined;
    const history = { at: 0, startedAt: 0, durationMs: 0, attempt: 1 };
    const moves: Record<string, Settlement> = {
      last: { hold, move: 'complete' },
      keep: { hold, move: 'complete', next: { ...ENDED, keep: 1000 }, history },
      retry: { hold, move: 'retry', entry: { ...retried(hold.entry), due: next.due } },
      release: { hold, move: 'release', entry: begun(hold.entry) },
      park: { hold, move: 'park' },
      bury: buried(hold),
      ...(repeats && {
        complete: { hold, move: 'complete', next, overlapped: 3, history },
        skip: { hold, move: 'skip', next, count: 2 },
        advance: { hold, move: 'advance', next },
      }),
    };
    const settlement = moves[step.move] ?? moves.last;
    if (settlement.move !== 'advance') this.runs.splice(index, 1);
    return this.replicas[replica].settle(settlement);
  }
}

function textOf({ due, at, cause, stage }: Claim['entry']): string {
  return `${due} ${at} ${'trigger' in cause ? cause.trigger : ''} ${Object.values(stage).join()}`;
}
