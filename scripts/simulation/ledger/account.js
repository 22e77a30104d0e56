import { START } from '../time.js';
import { recurs } from './timetable.js';

/** @import { PendingEntry } from '../../../lib/schedule/entry/entry.types.js' */
/** @import { Definition } from '../definitions.js' */
/** @import { Replica } from '../replica.js' */
/** @import { Hold } from './runs.js' */
/** @import { Timetable } from './timetable.js' */

/** One occurrence, from when the ledger knows of it until it is accounted for. */
export class Occurrence {
  /** It is its schedule's own next or later run. Those go one by one, and others beside them. */
  inLine = true;
  /** A run of it has started, or was taken from a lost replica. */
  hasBegun = false;
  /** It was taken from a lost replica, and has not started since. */
  isRecovered = false;
  /** Its id was occupied at some moment since its time. */
  metRun = false;
  failures = 0;
  recoveries = 0;
  /** @type {Hold | undefined} */
  hold;
  /** @type {Timetable | undefined} Whose `maxOccurrences` it uses up. */
  timetable;
  /** @type {string | undefined} */
  trigger;
  /** @type {string | undefined} The dead letter that it retries. */
  letter;
  /** @type {string | undefined} The name of the backfill that asked for it. */
  backfill;
  /** Of a backfill: the latest time at which it may have had its turn when the clock was set back. */
  turnGivenBy = -Infinity;
  /** @type {number | undefined} From when its `maxWait`, or its wait for a retry, counts. */
  since;

  /**
   * @param {string} id As its handler is told.
   * @param {number} at
   * @param {Partial<Occurrence>} [more]
   */
  constructor(id, at, more) {
    this.id = id;
    this.at = at;
    /** @type {number} */
    this.due = at;
    Object.assign(this, more);
  }

  /** Someone asked for it, so neither a pause nor its lateness stops it. */
  get isRequested() {
    return (this.trigger ?? this.letter ?? this.backfill) !== undefined;
  }

  get isUntouched() {
    return !this.hasBegun && !this.hold;
  }

  /** @param {PendingEntry} entry */
  isEntry({ at, cause }) {
    return (
      at === this.at &&
      this.trigger === ('trigger' in cause ? cause.trigger : undefined) &&
      this.letter === ('letter' in cause ? cause.letter : undefined) &&
      this.backfill === ('request' in cause ? cause.request : undefined)
    );
  }

  toString() {
    const own = this.backfill ? 'backfill' : 'occurrence';
    const kind = this.letter ? 'retried letter' : this.trigger ? 'trigger' : own;
    return `the ${kind} of "${this.id}" at ${this.at - START}`;
  }
}

/** What the ledger knows of one stored schedule. */
export class Account {
  /** @type {Occurrence[]} Not yet accounted for. Those in line are in their order. */
  open = [];
  isPaused = false;
  /** @type {Timetable | undefined} */
  timetable;
  /** The timetable's first occurrence that is not yet in `open`. */
  next = Infinity;
  /** @type {number[]} Instants that have run and must not again. */
  done = [];
  /** @type {number | undefined} The instant of the one-off that last ended or was triggered. */
  formerInstant;
  /** @type {(number | undefined)[]} The planned times of its last ten runs; none for a trigger. */
  history = [];
  /** @type {Map<Replica, Account['history']>} As each worker last read it. */
  historyReadBy = new Map();
  /** For how long it may stay once it has finished, by the policies that it has had. */
  keep = { least: Infinity, most: 0 };
  /** @type {number | undefined} */
  finishedAt;
  /** The same in elapsed time. */
  finishedAtElapsed = 0;
  /** @type {number | undefined} Since when, in elapsed time, something of it could have started. */
  readySince;
  /** @type {number | undefined} Since when its next occurrence is further off than its timing says. */
  aheadSince;
  /** Claims since anything of it last started or was accounted for. */
  idleClaims = 0;

  /**
   * @param {Definition} definition
   * @param {boolean} isDeclared
   * @param {number} now
   */
  constructor(definition, isDeclared, now) {
    this.id = definition.id;
    this.definition = definition;
    this.isDeclared = isDeclared;
    this.writtenAt = now;
    this.editedAt = now;
  }

  get recurs() {
    return recurs(this.definition.timing);
  }

  get line() {
    return this.open.filter(({ inLine }) => inLine);
  }

  get isFinished() {
    return this.open.length === 0 && this.next === Infinity;
  }

  /**
   * Enters the occurrences whose time has come.
   *
   * @param {number} now
   */
  enterUntil(now) {
    const { timetable } = this;
    while (timetable && this.next <= now) {
      const at = this.next;
      this.open.push(new Occurrence(this.id, at, { timetable, due: at + timetable.jitter }));
      this.goOnFrom(timetable.after(at));
    }
  }

  /** @param {number} at */
  goOnFrom(at) {
    const { timetable, done } = this;
    while (timetable && done.includes(at)) at = timetable.after(at);
    this.next = timetable?.remaining ? at : Infinity;
  }

  /** @param {Occurrence} occurrence */
  begin(occurrence) {
    const { timetable, hasBegun } = occurrence;
    occurrence.hasBegun = true;
    if (hasBegun || !timetable || timetable !== this.timetable || --timetable.remaining > 0) return;
    this.next = Infinity;
    this.withdraw((other) => other.timetable === timetable);
  }

  /**
   * Takes back untouched occurrences in line, which turn out to be none.
   *
   * @param {(occurrence: Occurrence) => boolean} isNone
   */
  withdraw(isNone) {
    this.open = this.open.filter((each) => !(each.inLine && each.isUntouched && isNone(each)));
  }

  /**
   * Whether an earlier timing left it in line.
   *
   * @param {Occurrence} occurrence
   */
  isCarried({ timetable }) {
    return timetable !== undefined && timetable !== this.timetable;
  }

  /** @param {Occurrence} occurrence */
  isHeldBack(occurrence) {
    return this.isPaused && (occurrence.inLine || !occurrence.isRequested);
  }

  noteProgress() {
    this.readySince = undefined;
    this.idleClaims = 0;
  }
}
