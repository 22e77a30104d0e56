import { isRecurring } from '../../schedule/entry/cadence.js';
import { backlogOf } from '../../schedule/entry/debt.js';
import { freshEntry, hasBegun, isPending } from '../../schedule/entry/entry.js';
import { featuresOf } from '../../schedule/entry/features.js';
import { asStored } from '../../schedule/entry/redefinition.js';
import { sameTiming } from '../../schedule/entry/sameness.js';
import { show } from '../../schedule/input/validation.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import { timingWarnings } from '../../schedule/timing/timing-warnings.js';
import type { Put, StoredSchedule, WriteResult } from '../../source/store.types.js';
import type { Draft } from './draft.js';
import type { Management } from './management.types.js';
import { neverRuns, planOverwrite, type Situation, toPut } from './overwrite.js';
import { Patience } from './patience.js';
import { amendEdit } from './restless-except.js';
import { viewOfNew } from './schedule-view.js';
import { allEnded, ownedByCode } from './store-access.js';

/** Whether a draft is stored by one write, whatever has its id. Others may read first. */
export function isBlind({ definition, ifExists }: Draft): boolean {
  return ifExists !== 'update' && !definition.recurrence;
}

/**
 * Stores drafts. A draft's first write assumes that its id is free. If not, the answer brings the
 * schedule that is there, and a second write edits or replaces that. The store must be open.
 */
export class DraftWriter {
  constructor(private readonly parts: Management) {}

  /** Throws for a draft that can be seen to fail. `calledAt` is for one that has waited its turn. */
  plan(draft: Draft, calledAt?: number): Put {
    const { definition, timing, ifExists } = draft;
    const { id, recurrence } = definition;
    const { store, code, reporter } = this.parts;
    const overwrites = ifExists === 'replace' || ifExists === 'update';
    if (overwrites && code.declaredIds.has(id)) throw ownedByCode(id);
    const needsTime = timing.kind !== 'at' && timing.kind !== 'delay';
    const now = needsTime ? Math.floor(store.source.shardOf(id).now()) : 0;
    const put = toPut(draft, now, true, calledAt);
    for (const { cause, message } of timingWarnings(draft.written, timing, now)) {
      reporter.warnOnce(cause, `Schedule ${show(id)}: ${message}`);
    }
    return ifExists === 'replace' && !recurrence ? put : { ...put, ifAbsent: true };
  }

  /** Whether `check` has anything to do. */
  needsCheck({ definition }: Draft, put?: Put): boolean {
    if (put && !isPending(put.entry)) return true;
    return !this.parts.store.hasNewestFormat && featuresOf(definition).length > 0;
  }

  /** Rejects for a draft that the store's format does not allow, or that would never run. */
  async check(draft: Draft, put: Put): Promise<void> {
    const { definition } = draft;
    const { store } = this.parts;
    await store.allow(featuresOf(definition)[0]);
    if (isPending(put.entry)) return;
    const shard = store.source.shardOf(definition.id);
    const [stored] = await shard.read([definition.id]);
    if (!stored || stored instanceof Error) throw neverRuns(definition);
    // The same timing again is no mistake, though it has run its course.
    if (sameTiming(stored.definition, definition)) return;
    // It may have occurrences left if it is counted from the start that it keeps.
    const now = Math.floor(shard.now());
    const kept = { ...draft, definition: asStored(definition, now, stored.definition) };
    if (!isPending(toPut(kept, now, false).entry)) throw neverRuns(definition);
  }

  /** A blind draft that needs no check is with its shard when this returns. */
  async write(draft: Draft): Promise<Schedule> {
    const put = this.plan(draft);
    if (this.needsCheck(draft, put)) await this.check(draft, put);
    const [result] = await this.parts.store.source.shardOf(draft.definition.id).put([put]);
    return this.follow(draft, put, result);
  }

  /** Takes checked drafts with their plans. Those of one id take effect in order. */
  async writeAll(drafts: readonly Draft[], puts: readonly Put[]): Promise<Schedule[]> {
    if (drafts.every(isBlind)) return this.writeTogether(drafts, puts);
    const uses = new Map<string, number>();
    const rounds: number[][] = [];
    for (const [position, { definition }] of drafts.entries()) {
      const round = uses.get(definition.id) ?? 0;
      uses.set(definition.id, round + 1);
      (rounds[round] ??= []).push(position);
    }
    const schedules = new Array<Schedule>(drafts.length);
    for (const positions of rounds) {
      const pick = <T>(items: readonly T[]): T[] => positions.map((position) => items[position]);
      const written = await this.writeTogether(pick(drafts), pick(puts));
      positions.forEach((position, index) => (schedules[position] = written[index]));
    }
    return schedules;
  }

  /** Edits or replaces what is stored under the draft's id. Resolves to nothing if that has changed since. */
  async overwrite(
    draft: Draft,
    stored: StoredSchedule,
    patience: Patience,
  ): Promise<Schedule | undefined> {
    const { store, queries, reporter, reports } = this.parts;
    const { definition: old } = stored;
    if (old.declared) throw ownedByCode(old.id);
    const shard = store.source.shardOf(old.id);
    const situation = await this.situationOf(draft, stored, patience);
    const plan = planOverwrite(draft, stored, situation);
    if (plan.kind === 'none') return queries.view(stored);
    const result =
      plan.kind === 'edit'
        ? await amendEdit(shard, plan.amendment, stored, situation)
        : (await shard.put([plan.put]))[0];
    const { expect } = plan.kind === 'edit' ? plan.amendment : plan.put;
    if (result.now >= (expect?.before ?? Infinity)) patience.noteLateWrite();
    if (result.status === 'conflict' || result.status === 'missing') return undefined;
    reports.skippedByChange(old, plan.skips);
    if (plan.kind === 'edit') return queries.viewAfter(result, stored);
    if (plan.resets) {
      reporter.warnOnce(
        'replacement resets',
        `Schedule ${show(old.id)} was added again with the same timing, which starts its grid and its count of runs afresh. To keep them, use update(), or ifExists: 'update'.`,
      );
    }
    return this.written(draft, plan.put, result, stored, plan.from);
  }

  private async writeTogether(drafts: readonly Draft[], puts: readonly Put[]): Promise<Schedule[]> {
    const idOf = ({ definition }: Put): string => definition.id;
    const results = await this.parts.store.byShard(puts, idOf, (shard, some) => shard.put(some));
    const views = drafts.map((draft, i) => this.follow(draft, puts[i], results[i]));
    // Nearly always each is at hand, and a promise for each would be a large part of the cost.
    return views.some((view) => view instanceof Promise) ? allEnded(views) : (views as Schedule[]);
  }

  private follow(draft: Draft, put: Put, result: WriteResult): Schedule | Promise<Schedule> {
    const { status, stored } = result;
    const { definition, ifExists } = draft;
    if (status !== 'exists' && status !== 'unchanged') return this.written(draft, put, result);
    if (ifExists === 'error') return Promise.reject(taken(definition.id));
    const stays = status === 'unchanged' || ifExists === 'keep';
    if (stays && stored instanceof Error) return Promise.reject(stored);
    if (stays && stored && !(stored instanceof Error)) return this.parts.queries.viewSoon(stored);
    return this.persist(draft, stored ?? null);
  }

  private async persist(draft: Draft, found: StoredSchedule | Error | null): Promise<Schedule> {
    const { id } = draft.definition;
    const shard = this.parts.store.source.shardOf(id);
    const patience = new Patience();
    while (found && !(found instanceof Error)) {
      const schedule = await this.overwrite(draft, found, patience);
      if (schedule) return schedule;
      [found] = await shard.read([id]);
    }
    if (!found) return this.write(draft);
    if (draft.ifExists === 'update') throw found;
    const put = toPut(draft, Math.floor(shard.now()), false);
    return this.written(draft, put, (await shard.put([put]))[0]);
  }

  private async situationOf(
    draft: Draft,
    stored: StoredSchedule,
    patience: Patience,
  ): Promise<Situation> {
    const { store, code } = this.parts;
    const { definition } = draft;
    const shard = store.source.shardOf(definition.id);
    let policy = code.policyOf(definition);
    const mayOwe = isRecurring(stored.definition) && isPending(stored.entry);
    if (mayOwe && (stored.entry as { at: number }).at <= shard.now()) {
      // Where it is unknown, all that is owed is carried over, and a worker then applies its own.
      policy = { ...policy, missed: (await code.missedOf(definition, shard)) ?? 'all' };
    }
    const now = Math.floor(shard.now());
    return { policy, now, isRestless: patience.isSpent(stored, now), lead: patience.lead };
  }

  /** `before` is the replaced schedule, where it was read, and `from` is as in `Overwrite`. */
  private written(
    draft: Draft,
    put: Put,
    result: WriteResult,
    before?: StoredSchedule,
    from = -Infinity,
  ): Schedule | Promise<Schedule> {
    const { status, now, due, replaced, stored } = result;
    if (status === 'declared') return Promise.reject(ownedByCode(put.definition.id));
    if (stored && !(stored instanceof Error)) return this.parts.queries.viewSoon(stored);
    const entry = put.relative ? freshEntry(due ?? now + put.entry.due!) : put.entry;
    const view = viewOfNew(put.definition, entry, draft.payload, status === 'paused');
    if (!replaced) return view;
    const old = replaced.old ?? before;
    return this.reportReplaced(put, replaced.count, old, now, Math.max(now, from)).then(() => view);
  }

  /** The store has counted the entries that it dropped, but cannot know what followed them. */
  private async reportReplaced(
    { definition, succeeds }: Put,
    dropped: number,
    old: StoredSchedule | undefined,
    now: number,
    until: number,
  ): Promise<void> {
    const { store, reports } = this.parts;
    const later = old && !succeeds ? overdueAfterOwn(old, now, until) : 0;
    if (dropped + later === 0) return;
    const entries = old ? [old.entry, ...old.sides].filter(isPending) : [];
    const entry =
      entries.find((each) => each.at <= now && !(old?.held && each === old.entry)) ?? entries[0];
    const occurrence = {
      definition: old?.definition ?? definition,
      entry: entry ?? freshEntry(now),
      token: 0,
    };
    reports.skipped(reports.describe(occurrence), 'replaced', dropped + later);
    if (later === 0) return;
    const counting = store.source
      .shardOf(definition.id)
      .countSkips(occurrence.definition.handler, later);
    // The replacement itself has happened.
    await counting.catch((error) => this.parts.reporter.fault('Counting skips', error));
  }
}

/** How many occurrences a schedule owes by `until`, but for its main entry's if the store counts that. */
function overdueAfterOwn(
  { definition, entry, held }: StoredSchedule,
  now: number,
  until: number,
): number {
  if (!isRecurring(definition) || !isPending(entry)) return 0;
  const hasOwn = !held && !hasBegun(entry) && entry.at <= now;
  return backlogOf(definition, entry, held, until) - (hasOwn ? 1 : 0);
}

export function taken(id: string): ScheduleError {
  const message = `Schedule ${show(id)} exists. Use another id, or ifExists: 'replace', 'update' or 'keep'.`;
  return new ScheduleError('SCHEDULE_EXISTS', message, { value: id });
}
