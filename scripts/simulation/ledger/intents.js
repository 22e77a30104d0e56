/** What each service call asks for: what its write means, and when it may end without one. */
import { defined } from '../definitions.js';
import { START } from '../time.js';
import { Occurrence } from './account.js';
import * as cancels from './cancels.js';
import * as changes from './changes.js';
import { lift } from './pauses.js';
import { skip } from './skips.js';
import { recurs } from './timetable.js';
import { demand } from './violation.js';

/** @import { Amendment, Put } from '../../../lib/source/store.types.js' */
/** @import { ScheduleUpdate } from '../../../lib/schedule/schedule.types.js' */
/** @import { Definition, Timing } from '../definitions.js' */
/** @import { Account } from './account.js' */
/** @import { Ledger } from './ledger.js' */
/** @import { Pause, Subject } from './pauses.js' */

const NOT_FOUND = 'SCHEDULE_NOT_FOUND';

/** @typedef {changes.Write & { call: Call, shard: number, id: string, isBlind?: boolean, put?: Put, amendment?: Amendment }} Write */

/**
 * @typedef {object} Intent
 * @property {string} [id] The schedule that it writes, where that is known beforehand.
 * @property {(write: Write, account: Account | undefined) => void} apply
 * @property {(ledger: Ledger, account: Account | undefined) => string | false | string[]} otherwise
 *   How it may end now without a write: `'nothing'` to do, or an error's code.
 */

/** One service call. */
export class Call {
  /** The link lost one of its messages. */
  wasCutOff = false;
  /** Skips that its replacements have made, and that the store has yet to be told of. */
  uncounted = 0;
  /** @type {Pause[]} Those that it has stored. */
  pauses = [];

  /**
   * @param {string} kind
   * @param {Intent[]} intents
   */
  constructor(kind, intents) {
    this.kind = kind;
    /** The intents that are not applied, each with the endings that some moment has allowed. */
    this.pending = new Map(intents.map((intent) => [intent, new Set()]));
  }

  /** @param {Ledger} ledger */
  noteMoment(ledger) {
    for (const [intent, endings] of this.pending) {
      const allowed = intent.otherwise(ledger, ledger.account(intent.id ?? ''));
      for (const ending of [allowed].flat()) endings.add(ending);
    }
  }

  /** @param {Write} write */
  apply(write) {
    const intent = [...this.pending.keys()].find(({ id = write.id }) => id === write.id);
    demand(intent, 'wrong', `${this.kind}() writes "${write.id}" unasked, or twice.`);
    this.pending.delete(intent);
    intent.apply(write, write.ledger.account(write.id));
  }

  /**
   * @param {(Error & { code?: string }) | undefined} error
   * @param {Ledger} ledger
   */
  end(error, ledger) {
    const { kind, uncounted, wasCutOff, pending } = this;
    if (uncounted > 0 && wasCutOff) ledger.excuse('count cut off');
    else demand(uncounted === 0, 'lost', `${kind}() drops ${uncounted} occurrence(s) uncounted.`);
    // A backfill reads the clock after its last request.
    if (kind === 'backfill') this.noteMoment(ledger);
    const endings = [...pending.values()];
    if (!error) {
      for (const pause of this.pauses) pause.resolvedAt = ledger.time.elapsed;
      const isDone = endings.every((allowed) => allowed.has('nothing'));
      return demand(isDone, 'lost', `${kind}() resolves, and has not taken effect.`);
    }
    const isExplained =
      (wasCutOff && (error.code === 'CONNECTION_FAILED' || error.code === 'OUTCOME_UNKNOWN')) ||
      // These follow from the input or from the caller's own code, before any request.
      error.code === 'INVALID_TIMING' ||
      error.code === 'SCHEDULE_DECLARED' ||
      (kind === 'read' && error.code === NOT_FOUND) ||
      endings.some((allowed) => allowed.has(error.code));
    demand(isExplained, 'wrong', `${kind}() rejects without cause: ${error.stack}`);
  }
}

/** @type {(account: Account, definition: Definition) => boolean} */
function hasSameCadence(account, { timing }) {
  if (recurs(timing) || account.recurs)
    return changes.isSameCadence(account.definition.timing, timing);
  // Only `keepFinished` makes a one-off remember its time once it has run.
  const ranAt = account.keep.most > 0 ? account.done.at(-1) : undefined;
  return START + (timing.at ?? NaN) === (account.line[0]?.at ?? ranAt);
}

/** @type {(account: Account, definition: Definition) => boolean} */
function changesNothing(account, definition) {
  const { handler, payload, group, policy, timing } = account.definition;
  return (
    (account.recurs || definition.ifExists === 'update') &&
    hasSameCadence(account, definition) &&
    changes.isSame(timing.except ?? [], definition.timing.except ?? []) &&
    handler === definition.handler &&
    payload === definition.payload &&
    group === definition.group &&
    changes.isSame(policy, definition.policy)
  );
}

/** @type {(write: Write, account: Account | undefined, definition: Definition) => void} */
function store(write, account, definition) {
  const { ledger, call, put } = write;
  const { id, ifExists = 'replace', timing, handler } = definition;
  // The store counts a delay from its own time.
  if (put?.relative) write = { ...write, decidedAt: ledger.time.now() };
  if (!account) return void changes.create(write, definition);
  demand(ifExists !== 'keep' && ifExists !== 'error', 'lost', `"${id}" is overwritten.`);
  if (changesNothing(account, definition)) return;
  if (ifExists === 'update') {
    // The call found the same one-off, which has ended or was triggered before the edit arrives.
    const isEdit = !put && !write.amendment?.entry;
    const isOvertaken = isEdit && account.formerInstant === START + (timing.at ?? NaN);
    const change =
      isOvertaken || hasSameCadence(account, definition) ? changes.amend : changes.retime;
    return change(write, account, definition);
  }
  if (account.recurs && recurs(timing) && account.definition.handler === handler) {
    return changes.succeed(write, account, definition);
  }
  call.uncounted += changes.replace(write, account, definition);
}

/**
 * An intent for a schedule that must exist.
 *
 * @param {string} id
 * @param {(write: Write, account: Account) => void} apply
 * @param {(account: Account) => boolean} [hasNothingToDo]
 * @returns {Intent}
 */
function onExisting(id, apply, hasNothingToDo) {
  return {
    id,
    apply(write, account) {
      demand(account, 'repeated', `${write.call.kind}() revives "${id}".`);
      apply(write, account);
    },
    otherwise: (_, account) => (account ? !!hasNothingToDo?.(account) && 'nothing' : NOT_FOUND),
  };
}

/** @type {(definition: Definition) => Intent} */
export const add = (definition) => ({
  id: definition.id,
  apply: (write, account) => store(write, account, definition),
  otherwise(_, account) {
    if (!account) return false;
    if (definition.ifExists === 'error') return 'SCHEDULE_EXISTS';
    return (definition.ifExists === 'keep' || changesNothing(account, definition)) && 'nothing';
  },
});

/** @type {(id: string, timing: Timing) => Intent} */
export function reschedule(id, timing) {
  const retimed = (/** @type {Account} */ { definition }) => ({
    ...definition,
    timing,
    ifExists: undefined,
    maxWait: undefined,
  });
  return onExisting(
    id,
    (write, account) => store(write, account, retimed(account)),
    (account) => changesNothing(account, retimed(account)),
  );
}

/** @type {(id: string, update: Omit<ScheduleUpdate<number>, 'except'> & { except?: number[][] | null }) => Intent} */
export function update(id, { payload, group, except, ...fields }) {
  const given = Object.entries(fields).map(([field, value]) => [field, value ?? undefined]);
  const edited = (/** @type {Account} */ { definition: old }) => ({
    ...old,
    payload,
    timing:
      except === undefined ? old.timing : defined({ ...old.timing, except: except ?? undefined }),
    group: group === undefined ? old.group : (group ?? undefined),
    policy: defined({ ...old.policy, ...Object.fromEntries(given) }),
  });
  return onExisting(
    id,
    (write, account) => changes.amend(write, account, edited(account)),
    (account) => account.definition.payload === payload,
  );
}

/** @type {(id: string) => Intent} */
export const remove = (id) => ({
  ...onExisting(id, ({ ledger }, account) => changes.remove(ledger, account)),
  otherwise: (_, account) => !account && 'nothing',
});

/** @type {(group: string) => Intent} */
export const removeGroup = (group) => ({
  apply({ ledger, shard }) {
    for (const account of ledger.accounts.values()) {
      const isHere = ledger.shardOf(account.id) === shard;
      if (isHere && account.definition.group === group) changes.remove(ledger, account);
    }
  },
  otherwise: () => false,
});

/** @type {(id: string) => Intent} */
export const pause = (id) => onExisting(id, (_, account) => (account.isPaused = true));

/** @type {(id: string) => Intent} */
export const resume = (id) =>
  onExisting(
    id,
    ({ ledger, replica, decidedAt: now, skipped }, account) => {
      const policy = ledger.policyOf(account, replica);
      skip(ledger, { account, policy, now }, skipped, ['paused']);
      account.isPaused = false;
    },
    ({ isPaused }) => !isPaused,
  );

/** @type {(id: string) => Intent} */
export const trigger = (id) =>
  onExisting(
    id,
    ({ ledger, amendment, decidedAt }, account) => {
      const { trigger, sides, entry } = /** @type {Amendment} */ (amendment);
      const now = trigger ? ledger.time.now() : decidedAt;
      // Only the trigger's random name is taken from the write.
      const written = sides?.[0] ?? entry;
      const cause = written && 'cause' in written ? written.cause : undefined;
      const name = trigger ?? (cause?.kind === 'trigger' ? cause.trigger : undefined);
      const [own] = account.line;
      if (account.recurs || !own || sides) {
        return void account.open.push(new Occurrence(id, now, { trigger: name, inLine: false }));
      }
      account.isPaused = false;
      own.due = Math.min(own.due, now);
      if (!own.hasBegun && !own.letter) {
        account.formerInstant = own.at;
        Object.assign(own, { at: now, trigger: name });
      }
    },
    (account) => !account.recurs && account.line[0]?.hold !== undefined,
  );

/** @type {(id: string) => Intent} */
export const cancelRuns = (id) => ({
  id,
  apply: ({ ledger, decidedAt, isBlind = false }) =>
    cancels.cancelRuns(ledger, id, decidedAt, isBlind),
  otherwise: () => false,
});

/** @type {(id: string, from: number, to: number) => Intent} */
export function backfill(id, from, to) {
  /** @type {number[][]} The period's times, by each timing that the call can have read. */
  const readings = [];
  /** @type {Account['timetable']} */
  let first;
  return {
    id,
    apply({ ledger, amendment, decidedAt }, account) {
      const sides = amendment?.sides ?? [];
      const times = `${sides.map(({ at }) => at)}`;
      const isRead = readings.some((all) => `${all.filter((at) => at <= decidedAt)}` === times);
      demand(account && isRead, 'wrong', `A backfill of "${id}" has ${times}.`);
      for (const { at, cause } of sides) {
        const backfill = 'request' in cause ? cause.request : undefined;
        account.open.push(
          new Occurrence(id, at, { backfill, due: ledger.time.now(), inLine: false }),
        );
      }
    },
    otherwise({ time }, account) {
      const timetable = account?.timetable;
      if (!timetable) return NOT_FOUND;
      const times = [];
      for (let at = from - 1; (at = timetable.after(at)) <= to;) times.push(at);
      readings.push(times);
      const isEmpty = times.every((at) => at > time.now());
      const wasReplaced = timetable !== (first ??= timetable);
      return [...(isEmpty ? ['nothing'] : []), ...(wasReplaced ? [NOT_FOUND] : [])];
    },
  };
}

/** @type {(args: Subject & { for?: number }) => Intent} */
export const pauseHandler = ({ for: duration = Infinity, ...subject }) => ({
  apply({ ledger, call, shard }) {
    const { time } = ledger;
    const pause = { ...subject, shard, until: time.now() + duration, writtenAt: time.elapsed };
    ledger.pauses.push(pause);
    call.pauses.push(pause);
  },
  otherwise: () => false,
});

/** @type {(subject: Subject) => Intent} */
export const resumeHandler = (subject) => ({
  apply: ({ ledger, shard }) => lift(ledger, shard, subject),
  otherwise: () => false,
});

/** @type {(letter: string) => Intent} */
export const retryLetter = (letter) => ({
  apply(write, account) {
    const { ledger, id, put, decidedAt: due } = write;
    const dead = ledger.letters.get(letter);
    demand(dead, 'repeated', `The letter ${letter} is retried, though it is gone.`);
    ledger.letters.delete(letter);
    const { id: scheduleId, at, trigger } = dead.occurrence;
    const again = new Occurrence(scheduleId, at, { trigger, letter, due, inLine: !account });
    if (account) {
      demand(!put, 'lost', `A retried letter overwrites "${id}".`);
      return void account.open.push(again);
    }
    const timing = { at: at - START };
    changes.create(write, { ...dead.definition, id, timing }).open = [again];
  },
  otherwise: ({ letters }) => !letters.has(letter) && 'DEAD_LETTER_NOT_FOUND',
});

/** @type {(letter: string) => Intent} */
export const removeLetter = (letter) => ({
  apply: ({ ledger }) => void ledger.letters.delete(letter),
  otherwise: ({ letters }) => !letters.has(letter) && 'nothing',
});
