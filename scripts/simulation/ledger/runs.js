/** Follows each occurrence from its claim, through its handler, to its settlement or recovery. */
import { START } from '../time.js';
import { checkLimits } from './limits.js';
import { checkPauses, pausesOn } from './pauses.js';
import { skip } from './skips.js';
import { demand, Violation } from './violation.js';

/** @import { ScheduleRun } from '../../../lib/schedule/schedule.types.js' */
/** @import { Claim, Settlement, SettlementResult } from '../../../lib/source/poll.types.js' */
/** @import { Definition } from '../definitions.js' */
/** @import { Outcome } from '../handlers.js' */
/** @import { Replica } from '../replica.js' */
/** @import { Account, Occurrence } from './account.js' */
/** @import { Ledger, Member } from './ledger.js' */
/** @import { EffectivePolicy } from './timetable.js' */

const MOST_RECOVERIES = 5;
const MOST_IDLE_CLAIMS = 50;
/** Of a claim that is detached, unless it completes. */
const FATES = /** @type {const} */ ({
  replaced: 'skipped',
  deleted: 'deleted',
  cancelled: 'cancelled',
});

/**
 * A claim, with what was true when it was made.
 *
 * @typedef {object} Hold
 * @property {number} token
 * @property {Member} member
 * @property {Member | undefined} home Under which it has its permits, if it needs any.
 * @property {Replica} replica
 * @property {Account} account
 * @property {Occurrence} occurrence
 * @property {Definition} definition
 * @property {EffectivePolicy} policy
 * @property {number} claimedAt
 * @property {boolean} isFresh Its occurrence had not begun.
 * @property {number} attempt
 * @property {number} idleSince In elapsed time: its claim, and later its handler's end.
 * @property {Violation | undefined} objection Why it must not start.
 * @property {keyof typeof FATES} [detached] What has become of it or of its schedule since.
 * @property {number} [cancelledAt] From when it may be cancelled, in elapsed time.
 * @property {number} [abortDueSince] From when it must be.
 * @property {number} [snooze] For how long its handler asked to, if it did.
 * @property {ScheduleRun} [run]
 * @property {number} [startedAt] In elapsed time.
 * @property {Outcome} [outcome]
 * @property {number} [endedAt]
 */

/**
 * @param {Ledger} ledger
 * @param {Member} member
 * @param {Claim} claim
 */
export function claimed(ledger, member, { id, token, entry, side }) {
  const { replica } = member;
  const now = ledger.time.now();
  const account = ledger.account(id);
  const matching = account?.open.filter((each) => !each.hold && each.isEntry(entry));
  const alike = matching?.filter(({ inLine }) => inLine !== side);
  // After a step back, an occurrence can come anew beside the one that awaits its retry.
  const twins = alike?.filter(({ failures }) => failures === entry.stage.failures);
  const occurrence =
    twins?.find(({ due }) => due <= now) ?? twins?.[0] ?? alike?.[0] ?? matching?.[0];
  demand(
    account && occurrence,
    entry.at > now ? 'early' : 'repeated',
    `"${id}" is claimed for ${entry.at - START}, where it has no occurrence that waits.`,
  );
  ledger.trace?.(`${replica.name} claims ${occurrence}`);
  const [first] = account.line;
  demand(!occurrence.inLine || first === occurrence, 'lost', `Nothing accounts for ${first}.`);
  demand(++account.idleClaims < MOST_IDLE_CLAIMS, 'stalled', `Claims never start ${occurrence}.`);
  const policy = ledger.policyOf(account, replica);
  occurrence.hold = {
    token,
    member,
    home: ledger.homes.get(replica),
    replica,
    account,
    occurrence,
    definition: account.definition,
    policy,
    claimedAt: now,
    isFresh: !occurrence.hasBegun,
    attempt: occurrence.failures + 1,
    idleSince: ledger.time.elapsed,
    objection: objectionTo(ledger, account, occurrence, policy),
  };
  ledger.claims.set(token, occurrence.hold);
  ledger.holds.add(occurrence.hold);
}

/**
 * @param {Ledger} ledger
 * @param {Account} account
 * @param {Occurrence} occurrence
 * @returns {Occurrence | undefined} What keeps it from starting, unless `overlap` is `'allow'`.
 */
export function occupant(ledger, account, occurrence) {
  const running = ledger.holdsOn(account.id).find((hold) => hold.occurrence !== occurrence);
  if (running || occurrence.hasBegun) return running?.occurrence;
  return account.open.find((other) => other.hasBegun && !account.isHeldBack(other));
}

/**
 * @param {Ledger} ledger
 * @param {Account} account
 * @param {Occurrence} occurrence
 * @param {EffectivePolicy} policy
 */
function objectionTo(ledger, account, occurrence, policy) {
  const lateness = ledger.time.now() - occurrence.due;
  if (lateness < 0 && !occurrence.isRecovered) {
    return new Violation('early', `${-lateness} ms early, ${occurrence} starts.`);
  }
  if (account.isHeldBack(occurrence)) {
    return new Violation('early', `Though paused, ${occurrence} starts.`);
  }
  if (pausesOn(ledger, account.definition).some(({ hasLapsed }) => !hasLapsed)) {
    return new Violation('early', `Though its handler is paused, ${occurrence} starts.`);
  }
  const other = policy.overlap !== 'allow' && occupant(ledger, account, occurrence);
  if (other) return new Violation('overlapped', `Beside ${other}, ${occurrence} starts.`);
  if (occurrence.isRecovered && isSpent(occurrence, policy)) {
    return new Violation('repeated', `Against its delivery, ${occurrence} starts again.`);
  }
  const allowed = policy.maxLateness + (account.timetable?.jitter ?? 0);
  if (!occurrence.hasBegun && !occurrence.isRequested && lateness > allowed) {
    return new Violation('wrong', `Past its maxLateness, ${occurrence} starts.`);
  }
}

/** @type {(occurrence: Occurrence, policy: EffectivePolicy) => boolean} */
const isSpent = ({ recoveries }, { isAtMostOnce }) => isAtMostOnce || recoveries > MOST_RECOVERIES;

/**
 * @param {Ledger} ledger
 * @param {Hold} hold
 * @param {ScheduleRun} run
 * @returns {(outcome: Outcome, snooze: number) => void} Takes the handler's end.
 */
export function started(ledger, hold, run) {
  const { account, occurrence, definition } = hold;
  demand(!hold.run, 'repeated', `Under one claim, ${occurrence} starts twice.`);
  // A reply that is repeated after a step back brings the corrected time.
  const isInTime = hold.claimedAt - occurrence.due <= hold.policy.maxLateness;
  const isNoLongerLate = hold.objection?.offence === 'wrong' && isInTime;
  if (hold.objection && !isNoLongerLate) throw hold.objection;
  const expected = [
    occurrence.id,
    occurrence.at,
    definition.handler,
    definition.payload,
    hold.attempt,
  ];
  const got = [run.scheduleId, +run.scheduledAt, run.handler, run.payload, run.attempt];
  demand(`${got}` === `${expected}`, 'wrong', `A run has ${got} in place of ${expected}.`);
  hold.run = run;
  hold.startedAt = ledger.time.elapsed;
  ledger.working.add(hold);
  checkPauses(ledger, hold);
  checkLimits(ledger, hold);
  if (ledger.holds.has(hold)) {
    ledger.account(account.id);
    account.begin(occurrence);
    account.noteProgress();
    occurrence.isRecovered = false;
  } else {
    ledger.excuse('started after its lease was lost');
  }
  return (outcome, snooze) => {
    ledger.working.delete(hold);
    Object.assign(hold, {
      outcome,
      snooze,
      endedAt: ledger.time.now(),
      idleSince: ledger.time.elapsed,
    });
  };
}

/**
 * The moves that may follow from what the handler really did.
 *
 * @param {Hold} hold
 * @returns {string[]}
 */
function movesAfter({ run, outcome, occurrence, policy, attempt, claimedAt, isFresh }) {
  if (!run) {
    const isLate = !occurrence.isRequested && claimedAt - occurrence.at > policy.maxLateness;
    if (isFresh) return ['release', 'park', 'skip', ...(isLate ? ['bury late'] : [])];
    return [occurrence.isRecovered && isSpent(occurrence, policy) ? 'bury interrupted' : 'release'];
  }
  const failure = attempt < policy.attempts ? 'retry' : 'bury failed';
  const abortedBy = run.signal.reason?.code;
  if (abortedBy === 'RUN_TIMEOUT') return [failure];
  if (abortedBy === 'RUN_CANCELLED') return [];

  const cutShort = abortedBy ? [policy.isAtMostOnce ? 'bury interrupted' : 'release'] : [];
  if (outcome === 'done') return ['complete', ...cutShort];
  if (outcome === 'snoozed') return ['snooze', ...cutShort];
  if (outcome === 'bypassed') return ['bypass'];
  if (abortedBy || !outcome) return cutShort;
  return [outcome === 'failed' ? failure : 'bury failed'];
}

/**
 * @param {Ledger} ledger
 * @param {Settlement} settlement
 * @param {SettlementResult} result
 */
export function settled(ledger, settlement, result) {
  const hold = /** @type {Hold} */ (ledger.claims.get(settlement.hold.token));
  const { account, occurrence, policy, detached, replica } = hold;
  const letter = settlement.move === 'bury' ? settlement.letter : undefined;
  const move = letter ? `bury ${letter.reason}` : settlement.move;
  ledger.trace?.(`${replica.name} settles ${occurrence}: ${move}, ${result}`);
  const isHeld = ledger.holds.has(hold);
  demand(isHeld === (result !== 'refused'), 'repeated', `A move for ${occurrence} is ${result}.`);
  if (!isHeld) return;
  ledger.account(account.id);
  if (move === 'advance') return void (occurrence.inLine = false);

  demand(
    move === 'cancel' ? hold.cancelledAt !== undefined : movesAfter(hold).includes(move),
    hold.outcome === 'done' ? 'repeated' : 'lost',
    `The move "${move}" ends ${occurrence}, whose work is: ${hold.outcome ?? 'not over'}.`,
  );
  ledger.holds.delete(hold);
  occurrence.hold = undefined;
  const isCancelled = move === 'cancel' || detached === 'cancelled';
  if (move === 'bury late' && !isCancelled) ledger.counters.skipped++;
  const isKept = ['complete', 'retry', 'bury failed', 'cancel'].includes(move);
  const current = ledger.accounts.get(account.id);
  if (current && (!detached || detached === 'cancelled') && hold.run && isKept) {
    const planned = occurrence.trigger || occurrence.backfill ? undefined : occurrence.at;
    current.history = [planned, ...current.history].slice(0, 10);
  } else if (current?.recurs && move === 'bypass') {
    // It leaves no history, so another replica's repair of the same step back brings it again.
    current.done = current.done.filter((at) => at !== occurrence.at);
  }
  if (move === 'cancel' && !detached) account.begin(occurrence);

  if (move === 'complete') ledger.close(account, occurrence, 'completed');
  else if (isCancelled) ledger.close(account, occurrence, 'cancelled');
  else if (move === 'bypass') ledger.close(account, occurrence, 'skipped');
  else if (detached) {
    ledger.close(account, occurrence, FATES[detached], move !== 'bury late');
  } else if (letter) {
    ledger.close(account, occurrence, 'dead');
    ledger.letters.set(letter.id, { occurrence, definition: hold.definition });
  } else if (settlement.move === 'retry') {
    awaitRetry(hold, settlement.entry.due);
    occurrence.since = settlement.entry.since;
  } else if (settlement.move === 'snooze') {
    occurrence.due = (hold.endedAt ?? NaN) + (hold.snooze ?? NaN);
    occurrence.since = hold.endedAt;
  } else if (settlement.move === 'skip' && result === 'applied') {
    const circumstances = { account, policy, now: Math.max(hold.claimedAt, occurrence.at) };
    skip(ledger, circumstances, settlement.count, ['missed', 'late', 'overlap']);
  }

  if (detached || !occurrence.inLine || account.open.includes(occurrence)) return;
  if (!account.recurs) {
    account.formerInstant = occurrence.at;
    const isKept = policy.keepFinished + ledger.policyOf(account, replica).keepFinished > 0;
    if (isKept || account.isDeclared) account.done.push(instantOf(account, occurrence));
    else account.done = [];
  }
  if ('overlapped' in settlement && result === 'applied') {
    const now = Math.max(ledger.time.now(), ledger.time.latest);
    skip(ledger, { account, policy, now }, settlement.overlapped ?? 0, ['overlap']);
  }
}

/**
 * The instant that a one-off's occurrence uses up. A trigger does not move a declared one's.
 *
 * @param {Account} account
 * @param {Occurrence} occurrence
 */
export function instantOf({ isDeclared, definition }, { at }) {
  return isDeclared ? START + (definition.timing.at ?? NaN) : at;
}

/**
 * @param {Hold} hold
 * @param {number} due
 */
function awaitRetry({ occurrence, policy, run, endedAt }, due) {
  const least = policy.initialDelay * 2 ** occurrence.failures++;
  occurrence.due = due;
  // A run that passed its timeout may have been given up before its handler ended.
  if (run?.signal.aborted || endedAt === undefined) return;
  const wait = due - endedAt;
  demand(wait >= least, 'early', `After only ${wait} ms, ${occurrence} is retried.`);
  demand(wait <= least * 1.2 + 1, 'stalled', `For ${wait} ms, ${occurrence} awaits its retry.`);
}

/**
 * @param {Ledger} ledger
 * @param {Member} member
 * @param {Replica} by
 */
export function mayBeEvicted({ time, setup }, { replica, heardAt, heardAtElapsed }, by) {
  const silence = Math.max(time.now() - heardAt, time.elapsed - heardAtElapsed);
  const hasLostLease = silence >= setup.lease && replica.calmFrom > heardAtElapsed;
  return replica.state === 'gone' || (by === replica ? replica.state === 'stopping' : hasLostLease);
}

/**
 * The store has taken a claim back.
 *
 * @param {Ledger} ledger
 * @param {Hold} hold
 * @param {Replica} by
 */
export function recovered(ledger, hold, by) {
  const { account, occurrence, replica, member, detached } = hold;
  ledger.trace?.(`${by.name} takes ${occurrence} from ${replica.name}`);
  const hasCause = mayBeEvicted(ledger, member, by);
  demand(hasCause || !hold.run, 'repeated', `A live replica with its lease loses ${occurrence}.`);
  ledger.account(account.id);
  ledger.holds.delete(hold);
  occurrence.hold = undefined;
  if (detached) return ledger.close(account, occurrence, FATES[detached]);
  account.begin(occurrence);
  account.noteProgress();
  occurrence.isRecovered = true;
  occurrence.recoveries++;
}
