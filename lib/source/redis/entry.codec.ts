/**
 * An entry is stored as its due time and a state. The state is `+` once it has begun, a `!` for
 * each recovery, and then JSON from which all that is at its default is left out. An eviction only
 * puts a `!` in front, so a leading one is a recovery that no replica has seen to.
 */
import { BY_TIMING, FRESH, NO_PAST } from '../../schedule/entry/entry.js';
import type { Carry, Cause, Entry, Stage } from '../../schedule/entry/entry.types.js';

/** Release 1 reads these too, on format 1. */
interface Notes {
  at?: number;
  count?: number;
  failures?: number;
  chosen?: true;
  trigger?: string;
  carry?: Carry;
  done?: readonly number[];
  replay?: { letter: string; scheduleId: string };
  backfill?: string;
  since?: number;
  keep?: number;
}

export function encodeDue({ due }: Entry): string {
  return due === null ? '' : `${due}`;
}

export function encodeState(entry: Entry): string {
  const { past, unknown } = entry;
  const isUnmarked = past === NO_PAST && !unknown;
  const notes: Notes = {};
  let marks = '';
  if (entry.due === null) {
    if (isUnmarked && !entry.keep) return '';
    notes.keep = entry.keep;
  } else {
    const { due, at, cause, stage, since } = entry;
    if (isUnmarked && at === due && cause === BY_TIMING && stage === FRESH && !since) return '';
    marks = (stage.kind === 'begun' ? '+' : '') + '!'.repeat(stage.recoveries);
    Object.assign(notes, { at: at === due ? undefined : at, since }, notesOf(cause));
    notes.failures = stage.failures || undefined;
  }
  notes.count = past.count || undefined;
  notes.done = past.done.length > 0 ? past.done : undefined;
  // Scripts take the first match of a key, so the known ones come first.
  const json = JSON.stringify({ ...notes, ...unknown });
  return json === '{}' ? marks : marks + json;
}

function notesOf(cause: Cause): Notes {
  switch (cause.kind) {
    case 'timing':
      return {};
    case 'chosen':
      return { chosen: true };
    case 'carried':
      return { chosen: true, carry: cause.carry };
    case 'trigger':
      return { trigger: cause.trigger };
    case 'backfill':
      return { backfill: cause.request };
    case 'replay':
      return {
        trigger: cause.trigger,
        replay: { letter: cause.letter, scheduleId: cause.scheduleId },
      };
  }
}

/** Throws if the entry is damaged. */
export function decodeEntry(dueText: string, state: string): Entry {
  const due = dueText === '' ? null : Number(dueText);
  if (due !== null && !isStorable(due)) throw new Error('its due time is no number');
  if (state === '' && due !== null) {
    return { due, at: due, cause: BY_TIMING, stage: FRESH, past: NO_PAST };
  }
  const [marks] = /^[+!]*/.exec(state)!;
  const notes = readNotes(state.slice(marks.length) || '{}');
  const { at, count = 0, failures = 0, done = [], since, keep, ...others } = notes;
  const { chosen, trigger, carry, replay, backfill, ...rest } = others;
  const unknown = Object.keys(rest).length > 0 ? rest : undefined;
  const past = count === 0 && done.length === 0 ? NO_PAST : { count, done };
  if (due === null) return { due, past, keep, unknown };
  const cause = causeOf({ chosen, trigger, carry, replay, backfill });
  return { due, at: at ?? due, cause, stage: stageOf(marks, failures), past, since, unknown };
}

function causeOf({ chosen, trigger, carry, replay, backfill }: Notes): Cause {
  if (backfill !== undefined) return { kind: 'backfill', request: backfill };
  if (replay) return { kind: 'replay', ...replay, trigger };
  if (trigger !== undefined) return { kind: 'trigger', trigger };
  if (carry) return { kind: 'carried', carry };
  return chosen ? { kind: 'chosen' } : BY_TIMING;
}

function stageOf(marks: string, failures: number): Stage {
  if (marks === '' && failures === 0) return FRESH;
  const recoveries = marks.replaceAll('+', '').length;
  return { kind: marks.startsWith('!') ? 'recovered' : 'begun', failures, recoveries };
}

/** Times are computed from these numbers and written back, so none may be anything else. */
function readNotes(json: string): Notes {
  const notes = JSON.parse(json) as Notes;
  const { at = 0, count = 0, failures = 0, since = 0, keep = 0, done = [], carry } = notes;
  const carried = carry ? [carry.missed, carry.then ?? 0, carry.grid ?? 0, ...carry.owed] : [];
  const numbers = [at, count, failures, since, keep, ...done, ...carried];
  if (!json.startsWith('{') || !numbers.every(isStorable)) {
    throw new Error('its progress is damaged');
  }
  return notes;
}

/** A whole number within the range of a `Date`. */
function isStorable(value: number): boolean {
  return Number.isInteger(value) && Math.abs(value) <= 8.64e15;
}
