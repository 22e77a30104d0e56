/** What the manual says becomes of a schedule's occurrences when it is written. */
import { START } from '../time.js';
import { Account, Occurrence } from './account.js';
import { instantOf } from './runs.js';
import { skip } from './skips.js';
import { effectivePolicy, isExcepted, recurs, Timetable } from './timetable.js';

/** @import { Definition, Timing } from '../definitions.js' */
/** @import { Replica } from '../replica.js' */
/** @import { Ledger } from './ledger.js' */

const STALE_INSTANT_MS = 3_600_000;

/**
 * A write that the store has accepted.
 *
 * @typedef {object} Write
 * @property {Ledger} ledger
 * @property {Replica} replica
 * @property {number} decidedAt The moment within the call from which a new timing counts.
 * @property {number} skipped The skips that it counted.
 * @property {number} [since] From when the store counts its `maxWait`.
 */

/**
 * @param {Write} write
 * @param {Definition} definition
 * @param {boolean} [isDeclared]
 */
export function create(write, definition, isDeclared = false) {
  const account = new Account(definition, isDeclared, write.ledger.time.now());
  write.ledger.accounts.set(definition.id, account);
  edit(write, account, definition);
  beginTiming(write, account, true);
  return account;
}

/**
 * Changes all but the timing.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 */
export function edit({ ledger }, account, definition) {
  const ofHandler = definition.handler === 'work' ? ledger.setup.policy : {};
  const { keepFinished } = effectivePolicy(definition.policy, ofHandler, false);
  const { least, most } = account.keep;
  account.keep = { least: Math.min(least, keepFinished), most: Math.max(most, keepFinished) };
  account.definition = definition;
  account.editedAt = ledger.time.now();
  account.noteProgress();
}

/**
 * Changes all but the cadence. What `except` now takes out is no occurrence, unless it has begun.
 * What it no longer takes out comes back, unless the schedule has gone past it.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 */
export function amend(write, account, definition) {
  const { timetable, line, definition: old } = account;
  const { except } = definition.timing;
  edit(write, account, definition);
  if (!timetable || isSame({ except }, { except: old.timing.except })) return;
  const [first] = line;
  const filed =
    line.find((each) => each.isUntouched && !account.isCarried(each))?.at ?? account.next;
  const isBehindRetry =
    first?.hasBegun &&
    !first.hold &&
    !account.isCarried(first) &&
    timetable.after(first.at) === filed;
  timetable.except = except;
  const coming = timetable.after(write.decidedAt);
  const isBack = coming < filed && isExcepted(old.timing, coming);
  const stays = filed === Infinity || !isExcepted(timetable, filed);
  // A run in progress goes on beside the line.
  if (first?.hold) first.inLine = false;
  if (first?.hold && !first.hasBegun && first.timetable === timetable) {
    first.timetable = undefined;
    timetable.remaining--;
  }
  account.withdraw((each) => !account.isCarried(each) || isExcepted(timetable, each.at));
  if (isBehindRetry) account.goOnFrom(timetable.after(first.at));
  else account.goOnFrom(isBack ? coming : stays ? filed : timetable.after(filed));
  account.enterUntil(write.ledger.time.now());
  for (const each of account.line) each.metRun ||= line.some((o) => o.metRun && o.at >= each.at);
}

/**
 * @param {Write} write
 * @param {Account} account
 * @param {boolean} isNewId
 * @param {{ since?: number, hadNow?: boolean }} [before] `since` is for `maxWait`.
 */
export function beginTiming(write, account, isNewId, { since, hadNow } = {}) {
  const { ledger, replica, decidedAt } = write;
  const { id, timing, maxWait } = account.definition;
  account.timetable = undefined;
  account.next = Infinity;
  if (recurs(timing)) {
    const timetable = (account.timetable = new Timetable(id, timing, decidedAt, isNewId));
    // An instant that the old timing has had, or still owes, does not run twice.
    const isOwed =
      (hadNow && timetable.first === decidedAt) ||
      account.line.some(({ at }) => at === timetable.first);
    account.done = [];
    return account.goOnFrom(isOwed ? timetable.after(timetable.first) : timetable.first);
  }
  let at = timing.delay === undefined ? START + (timing.at ?? NaN) : decidedAt + timing.delay;
  if (maxWait !== undefined) at = Math.min(at, (since ??= decidedAt) + maxWait);
  if (account.isDeclared) {
    const { maxLateness } = ledger.policyOf(account, replica);
    const isStale = decidedAt - at > (maxLateness === Infinity ? STALE_INSTANT_MS : maxLateness);
    if (isStale || account.done.includes(at)) return;
  }
  account.open.push(new Occurrence(id, at, { since }));
}

/** @type {(account: Account, now: number) => boolean} */
function hasOccurrenceAt({ timetable, line }, now) {
  return timetable !== undefined && (line[0]?.at === now || timetable.firstFrom(now) === now);
}

/**
 * Ends the old timing at `now`. What had come by then stays in line, as far as its count reaches.
 *
 * @param {Account} account
 * @param {number} now
 * @param {() => void} [countSkips]
 */
function endTiming(account, now, countSkips) {
  account.enterUntil(now);
  const first = account.line.find(({ isUntouched }) => isUntouched);
  const isAllAhead = first !== undefined && first.at > now && !account.isCarried(first);
  account.withdraw((each) => isAllAhead || (each.at > now && !account.isCarried(each)));
  countSkips?.();
  const { timetable } = account;
  if (!timetable) return;
  const unbegun = account.line.filter((each) => each.timetable === timetable && !each.hasBegun);
  const unreached = unbegun.slice(timetable.remaining);
  account.withdraw((each) => unreached.includes(each));
  for (const each of account.line) if (each.isUntouched) each.due = each.at;
}

/**
 * Ends the old timing, whose occurrences still run as the new definition's policy allows.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 * @param {number} skipped
 */
function carryOver({ ledger, replica, decidedAt: now }, account, definition, skipped) {
  const ofHandler = replica.handlers.get(definition.handler);
  const policy = effectivePolicy(definition.policy, ofHandler, true);
  account.enterUntil(now);
  const isOwed = (/** @type {Occurrence} */ each) => each.at <= now || account.isCarried(each);
  if (account.recurs)
    account.withdraw((each) => isOwed(each) && isExcepted(definition.timing, each.at));
  endTiming(account, now, () =>
    skip(ledger, { account, policy, now }, skipped, ['missed', 'overlap']),
  );
}

/**
 * Another timing by `ifExists: 'update'` or by a deploy: what has begun or is owed goes on.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 */
export function retime(write, account, definition) {
  const hadNow = hasOccurrenceAt(account, write.decidedAt);
  // A one-off that a step back has put ahead again during the call is not owed.
  if (!account.recurs) account.withdraw(({ at }) => at > write.ledger.time.now());
  carryOver(write, account, definition, write.skipped);
  if (!recurs(definition.timing)) account.history = [];
  const keepsLine = account.recurs && recurs(definition.timing);
  for (const occurrence of account.line) {
    if (!account.recurs) account.done.push(instantOf(account, occurrence));
    occurrence.inLine = keepsLine && occurrence.isUntouched;
  }
  edit(write, account, definition);
  beginTiming(write, account, false, { hadNow });
}

/**
 * A recurring schedule takes the place of one of the same handler. What has not begun still runs.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 */
export function succeed(write, account, definition) {
  const begun = account.open.filter(({ hasBegun, hold }) => hasBegun && !hold);
  const hadNow = hasOccurrenceAt(account, write.decidedAt);
  carryOver(write, account, definition, Math.max(0, write.skipped - begun.length));
  for (const occurrence of begun) write.ledger.close(account, occurrence, 'skipped');
  renew(write, account, definition, { hadNow });
}

/**
 * Any other replacement: all that had come or begun is a skip.
 *
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 * @returns {number} How many of those skips the write itself did not count.
 */
export function replace(write, account, definition) {
  const { ledger } = write;
  const [first] = account.line;
  const isAlike = !account.recurs && account.definition.handler === definition.handler;
  const waiting = isAlike && first?.isUntouched ? first : undefined;
  let since = waiting && (waiting.since ?? Math.min(account.writtenAt, ledger.time.now()));
  if (
    waiting &&
    !waiting.since &&
    ledger.time.hasSteppedBack &&
    (write.since ?? 0) > (since ?? 0)
  ) {
    ledger.excuse('maxWait after a step back');
    since = write.since;
  }
  const waitedFor = waiting?.due;
  endTiming(account, ledger.time.now());
  let dropped = account.open.filter(({ hold }) => !hold);
  account.open = account.open.filter(({ hold }) => hold);
  renew(write, account, definition, definition.maxWait === undefined ? {} : { since });
  // The same one-off at the same time is still the same occurrence.
  if (!account.recurs && account.line[0].due === waitedFor) {
    dropped = dropped.filter((occurrence) => occurrence !== waiting);
  }
  dropped.forEach((each, index) => ledger.close(account, each, 'skipped', index < write.skipped));
  return Math.max(0, dropped.length - write.skipped);
}

/**
 * @param {Write} write
 * @param {Account} account
 * @param {Definition} definition
 * @param {Parameters<typeof beginTiming>[3]} before
 */
function renew(write, account, definition, before) {
  detach(account, 'replaced');
  if (!account.recurs || !recurs(definition.timing)) account.history = [];
  account.keep = { least: Infinity, most: 0 };
  account.writtenAt = write.ledger.time.now();
  edit(write, account, definition);
  beginTiming(write, account, false, before);
}

/**
 * @param {Ledger} ledger
 * @param {Account} account
 */
export function remove(ledger, account) {
  endTiming(account, ledger.time.now());
  detach(account, 'deleted');
  for (const occurrence of account.open) ledger.close(account, occurrence, 'deleted');
  ledger.accounts.delete(account.id);
}

/**
 * Runs under way go on, and are accounted for when they end.
 *
 * @param {Account} account
 * @param {'replaced' | 'deleted'} why
 */
function detach(account, why) {
  for (const { hold } of account.open) if (hold) hold.detached = why;
  account.open = account.open.filter(({ hold }) => !hold);
}

/**
 * A replica stores its declaration.
 *
 * @param {Write} write
 * @param {Definition} definition
 */
export function declare(write, definition) {
  const { ledger, decidedAt } = write;
  const account = ledger.account(definition.id);
  if (!account) return void create(write, definition, true);
  const [first] = account.line;
  if (ledger.dormant.has(account.id) && !first?.hold) {
    const until = decidedAt - (account.timetable?.jitter ?? 0);
    account.enterUntil(until);
    const passed = account.line.filter(
      (each) => each.isUntouched && each.at <= (account.isCarried(each) ? decidedAt : until),
    );
    for (const occurrence of passed) {
      if (!account.recurs) account.done.push(instantOf(account, occurrence));
      ledger.close(account, occurrence, 'skipped');
    }
    write = { ...write, skipped: Math.max(0, write.skipped - passed.length) };
  }
  if (!isSameCadence(account.definition.timing, definition.timing)) {
    return retime(write, account, definition);
  }
  amend(write, account, definition);
  // An instant that was too old when first seen may be within a new `maxLateness`.
  if (!account.recurs && !first) beginTiming(write, account, false);
}

/**
 * After its clock was set back, a replica makes a recurring schedule go on from the present.
 *
 * @param {Write} write
 * @param {Account} account
 */
export function rewind({ ledger, replica, decidedAt: now }, account) {
  const begun = account.line.filter(({ hasBegun }) => hasBegun);
  for (const occurrence of begun) {
    const { at, due, since = now } = occurrence;
    if (at > now) Object.assign(occurrence, { due: now, since: now });
    else if (since > now + 60_000)
      Object.assign(occurrence, { due: now + due - since, since: now });
  }
  const history = account.historyReadBy.get(replica) ?? [];
  const ran = [...history, ...begun.map(({ at }) => at)].filter((at) => at !== undefined);
  account.done.push(...ran);
  // A timing that had ended by the wrong time has left no grid, and takes that of what it carries.
  const { line, timetable, next, definition } = account;
  if (line.length > 0 && next === Infinity && line.every((each) => account.isCarried(each))) {
    timetable?.moveGridTo(definition.timing, line[0].at);
  }
  account.withdraw(({ at }) => at > now);
  account.goOnFrom(account.timetable?.after(now) ?? Infinity);
  ledger.excuse('clock set back');
}

/** @type {(a: Timing, b: Timing) => boolean} */
export function isSameCadence(a, b) {
  const rest = { except: undefined, immediately: undefined };
  return isSame({ ...a, ...rest }, { ...b, ...rest });
}

/**
 * Whether two plain values are equal, whatever the order of their keys.
 *
 * @param {object} a
 * @param {object} b
 */
export function isSame(a, b) {
  const text = (/** @type {object} */ value) => JSON.stringify(Object.entries(value).sort());
  return text(a) === text(b);
}
