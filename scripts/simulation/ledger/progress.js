/** Work that may start does start. */
import { START } from '../time.js';
import { cancelsOverlap, hasSuccessor } from './cancels.js';
import { LIMITED, mayBeFull } from './limits.js';
import { pausesOn } from './pauses.js';
import { occupant } from './runs.js';
import { demand } from './violation.js';

/** @import { Replica } from '../replica.js' */
/** @import { Account } from './account.js' */
/** @import { Ledger } from './ledger.js' */
/** @import { Hold } from './runs.js' */

/** For how long work may wait when nothing is in its way: a dozen of the slowest sound round trips. */
const PATIENCE_MS = 3000;
/** The manual's time for recurring schedules to go on from a corrected clock. */
const REPAIR_MS = 30_000;
/** Runs that were lost this often go one at a time, at worst. */
const QUARANTINE_FROM = 3;

/**
 * For how long a replica has been working as it should. After a fault it has one heartbeat to
 * notice what it missed.
 *
 * @param {Ledger} ledger
 * @param {Replica} replica
 */
function soundFor({ time, setup }, { state, isWorker, calmFrom }) {
  return state === 'up' && isWorker ? time.elapsed - calmFrom - setup.lease / 3 : -Infinity;
}

/**
 * @param {Ledger} ledger
 * @param {Replica} replica
 * @param {Account} account
 */
function canStart(ledger, replica, account) {
  const { handler } = account.definition;
  if (!replica.handlers.has(handler) || soundFor(ledger, replica) < 0) return false;
  const now = ledger.time.now();
  const first = account.open.find(({ inLine }) => inLine);
  const waiting = account.open.filter(
    (each) =>
      !each.hold &&
      each.due <= now &&
      (!each.inLine || each === first) &&
      !account.isHeldBack(each),
  );
  if (waiting.length === 0 || pausesOn(ledger, account.definition).length > 0) return false;
  if (mayBeFull(ledger, replica, account.definition)) return false;

  const { concurrency, handlerConcurrency } = ledger.setup;
  const all = new Set([...ledger.holds, ...ledger.working]);
  const taken = [...all].filter((hold) => hold.replica === replica);
  const ofHandler = taken.filter(({ definition }) => definition.handler === handler);
  if (taken.length >= concurrency || ofHandler.length >= handlerConcurrency) return false;
  const hasSuspect = taken.some(({ occurrence }) => occurrence.recoveries >= QUARANTINE_FROM);
  const mayOverlap = ledger.policyOf(account, replica).overlap === 'allow';
  return waiting.some(
    (each) =>
      (mayOverlap || !occupant(ledger, account, each)) &&
      !(hasSuspect && account.open.some(({ recoveries }) => recoveries >= QUARANTINE_FROM)),
  );
}

/**
 * A replica has claimed. Work that it passed over for lack of slots or of room under a limit has had a reason to wait.
 *
 * @param {Ledger} ledger
 * @param {Replica} replica
 */
export function noteFullSlots(ledger, replica) {
  for (const account of ledger.accounts.values()) {
    if (account.readySince === undefined) continue;
    const others = replica.world.replicas;
    if (!others.some((each) => each && canStart(ledger, each, account))) {
      account.readySince = undefined;
    }
  }
}

/**
 * @param {Ledger} ledger
 * @param {(Replica | undefined)[]} places
 */
export function checkProgress(ledger, places) {
  const { time, setup } = ledger;
  const replicas = places.filter((replica) => replica !== undefined);
  const watchedFor = Math.max(...replicas.map((replica) => soundFor(ledger, replica)));
  for (const { replica, heardAt } of ledger.members.values()) {
    const isTroubled =
      replica.state === 'gone'
        ? Math.min(time.now() - heardAt, watchedFor) < setup.lease + PATIENCE_MS
        : time.elapsed < replica.calmFrom + setup.lease / 3;
    if (isTroubled) ledger.upsetAt = time.elapsed;
  }
  for (const account of ledger.accounts.values()) {
    account.enterUntil(time.now());
    const isReady = replicas.some((replica) => canStart(ledger, replica, account));
    account.readySince = isReady ? (account.readySince ?? time.elapsed) : undefined;
    if (time.elapsed - (account.readySince ?? Infinity) < PATIENCE_MS) continue;
    const excuse = excuseToWait(ledger, account);
    if (excuse) {
      ledger.excuse(excuse);
      account.readySince = undefined;
      continue;
    }
    const waiting = account.open.filter(({ hold }) => !hold);
    demand(
      false,
      'stalled',
      `Nothing is in the way, and nothing starts: ${waiting.slice(0, 3).join(', ')}.`,
    );
  }

  for (const account of ledger.accounts.values()) checkCadence(ledger, account, watchedFor);
  for (const hold of ledger.holds) {
    const { replica, member, occurrence } = hold;
    if (replica.state === 'gone') {
      // A replica judges no lease until it has itself been in touch for one.
      const overdue = Math.min(time.now() - member.heardAt, watchedFor) - setup.lease;
      if (overdue >= PATIENCE_MS) demand(false, 'stalled', `Nobody recovers ${occurrence}.`);
    } else if (ledger.working.has(hold)) {
      checkAbort(ledger, hold);
      const ranFor = Math.min(time.elapsed - (hold.startedAt ?? 0), soundFor(ledger, replica));
      const overdue = ranFor - hold.policy.timeout - setup.lease;
      if (overdue >= PATIENCE_MS) demand(false, 'stalled', `No timeout ends ${occurrence}.`);
    } else if (Math.min(time.elapsed - hold.idleSince, soundFor(ledger, replica)) >= PATIENCE_MS) {
      demand(false, 'stalled', `${replica.name} neither runs nor settles ${occurrence}.`);
    }
  }
}

/**
 * What the store noted by a clock that was ahead waits until the clock has caught up.
 *
 * @param {Ledger} ledger
 * @param {Account} account
 */
function excuseToWait({ time, turnsClosedUntil }, { definition, open }) {
  const since = time.now() - PATIENCE_MS;
  if (definition.handler === LIMITED && since < turnsClosedUntil) {
    return 'group closed across a step back';
  }
  const due = open.filter(({ hold, due }) => !hold && due <= since);
  const isAhead = open.some(({ hold, turnGivenBy }) => !hold && since < turnGivenBy);
  return isAhead && due.every(({ backfill }) => backfill)
    ? 'backfill across a step back'
    : undefined;
}

/**
 * A run that is cancelled, or that a later occurrence is to cancel, must hear of it.
 *
 * @param {Ledger} ledger
 * @param {Hold} hold
 */
function checkAbort(ledger, hold) {
  const { account, occurrence, policy, replica, detached, run } = hold;
  const { elapsed } = ledger.time;
  const isOver =
    detached === 'cancelled' ||
    (policy.overlap === 'cancel' &&
      !occurrence.backfill &&
      cancelsOverlap(ledger, account.id, replica) &&
      hasSuccessor(ledger, account.id, occurrence));
  hold.abortDueSince = isOver ? (hold.abortDueSince ?? elapsed) : undefined;
  const waited = Math.min(elapsed - (hold.abortDueSince ?? Infinity), soundFor(ledger, replica));
  // The signal is read last, since the engine notes that it was.
  demand(waited < PATIENCE_MS || run?.signal.aborted, 'stalled', `Nothing aborts ${occurrence}.`);
}

/**
 * A clock that was set back must not leave a schedule waiting past occurrences that have not run.
 *
 * @param {Ledger} ledger
 * @param {Account} account
 * @param {number} watchedFor For how long some replica has been sound.
 */
function checkCadence(ledger, account, watchedFor) {
  const { time, setBack } = ledger;
  const { id, timetable, line, next, done, history } = account;
  if (!timetable || !setBack.noticedBy.has(ledger.shardOf(id)))
    return void (account.aheadSince = undefined);
  const planned = line[0]?.at ?? next;
  let first = timetable.after(time.now());
  while (done.includes(first) || history.includes(first)) first = timetable.after(first);
  const isAhead =
    planned > first + setBack.waitedOut &&
    planned < Infinity &&
    !line[0]?.hasBegun &&
    !line[0]?.hold;
  account.aheadSince = isAhead ? (account.aheadSince ?? time.elapsed) : undefined;
  if (Math.min(time.elapsed - (account.aheadSince ?? Infinity), watchedFor) < REPAIR_MS) return;
  demand(false, 'stalled', `"${id}" has stopped until ${planned - START}.`);
}
