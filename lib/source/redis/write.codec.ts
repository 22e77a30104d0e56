/** The arguments and answers of the write script. */
import { freshEntry } from '../../schedule/entry/entry.js';
import type { Entry } from '../../schedule/entry/entry.types.js';
import type { Pause } from '../limits.types.js';
import type {
  Amendment,
  Cancellation,
  LogBatch,
  Put,
  Removal,
  WriteStatus,
} from '../store.types.js';
import { encodeDue, encodeState } from './entry.codec.js';
import { Layout, NUMBER, REST, TEXT } from './layout.js';
import { encodeExpectation } from './lua/expect.lua.js';
import { encodeDefinition } from './record.codec.js';
import { FLAG } from './stored-texts.js';
import { escapeText, GS, RS } from './text.js';

/** What writes have in common. It is sent once for a run of them, and no other argument starts so. */
export const SHAPE = new Layout({
  /** Empty, so that a shape starts with a separator. */
  start: '',
  verb: '[a-z]+',
  flags: TEXT,
  lane: TEXT,
  group: TEXT,
  state: TEXT,
  /** JSON. */
  options: REST,
});

/** What an answer says of one write besides its status. `GS` and a row follow. */
export const DETAIL = new Layout({ position: NUMBER, due: TEXT, count: TEXT });

/** Each write is answered by one letter. `full`: it needs memory, and Redis has none. */
export const LETTERS: { [status in WriteStatus | 'full']: string } = {
  done: '.',
  paused: 'p',
  unchanged: 'u',
  exists: 'x',
  missing: '?',
  declared: 'c',
  conflict: '!',
  imported: 'i',
  full: 'f',
};

const BARE_ANSWERS = new Map(
  Object.entries(LETTERS).map(([status, letter]) => [letter, { status } as WriteAnswer]),
);

export function putArgs(put: Put): string[] {
  const { definition, entry, ifAbsent, expect, sides, marker, maxWait, succeeds } = put;
  const { flags, lane, group, body, apart } = encodeDefinition(definition);
  const isPlain = !(ifAbsent || expect || sides || succeeds) && (marker ?? maxWait) === undefined;
  const options = isPlain
    ? ''
    : JSON.stringify({
        ifAbsent,
        expect: encodeExpectation(expect),
        sides: sides?.map(encodeEntry),
        marker: marker?.toWellFormed(),
        formerMarker: put.formerMarker?.toWellFormed(),
        maxWait,
        succeeds,
      });
  const shape = putShape(
    put.paused ? flags + FLAG.paused : flags,
    lane,
    group,
    encodeState(entry),
    options,
  );
  const due = put.relative ? `+${entry.due}` : encodeDue(entry);
  const id = escapeText(definition.id);
  return apart ? [shape, id, due, body, apart] : [shape, id, due, body];
}

let lastPut = { flags: '', lane: '', group: '', state: '', options: '', shape: '' };

/** Most puts are like the one before, and the very same text is quick to compare. */
function putShape(
  flags: string,
  lane: string,
  group: string,
  state: string,
  options: string,
): string {
  const last = lastPut;
  if (
    last.lane === lane &&
    last.flags === flags &&
    last.group === group &&
    last.state === state &&
    last.options === options
  ) {
    return last.shape;
  }
  const shape = SHAPE.encode({ verb: 'put', flags, lane, group, state, options });
  lastPut = { flags, lane, group, state, options, shape };
  return shape;
}

export function amendArgs(amendment: Amendment): string[] {
  const { id, definition, expect, paused, aside, entry, sides, trigger, skipped } = amendment;
  const { body = '', apart = '', ...fields } = definition ? encodeDefinition(definition) : {};
  const options = JSON.stringify({
    expect: encodeExpectation(expect),
    paused,
    aside,
    entry: entry && encodeEntry(entry),
    sides: sides?.map(encodeEntry),
    trigger: trigger && encodeState(freshEntry(0, { kind: 'trigger', trigger })),
    skipped,
  });
  const args = [SHAPE.encode({ ...fields, verb: 'amend', options }), escapeText(id), body];
  return apart ? [...args, apart] : args;
}

const PLAIN_REMOVAL = SHAPE.encode({ verb: 'remove' });

export function removeArgs({ id, expect }: Removal): string[] {
  const options = expect && JSON.stringify({ expect: encodeExpectation(expect) });
  return [options ? SHAPE.encode({ verb: 'remove', options }) : PLAIN_REMOVAL, escapeText(id)];
}

/** Its status is `exists` while the group has more, and its count is how many went. */
export function removeGroupArgs(group: string): string[] {
  return [SHAPE.encode({ verb: 'clear' }), escapeText(group)];
}

/** Its count is how many occurrences it cancelled, and its row how many of them were running. */
export function cancelArgs({ id, expect, entry, dropped }: Cancellation): string[] {
  const change = { expect: encodeExpectation(expect), entry: entry && encodeEntry(entry), dropped };
  return [SHAPE.encode({ verb: 'cancel', options: JSON.stringify(change) }), escapeText(id)];
}

/** Its status is `exists` if there was a pause before, and its count is the stamp. */
export function pauseArgs({ handler, group = '', duration }: Pause): string[] {
  const span = duration === Infinity ? '' : `${duration}`;
  return [SHAPE.encode({ verb: 'pause' }), escapeText(handler), escapeText(group), span];
}

export function logArgs({ text, weight }: LogBatch, size: number): string[] {
  return [SHAPE.encode({ verb: 'log' }), `${size}`, `${weight}`, text];
}

export function removeLetterArgs(id: string): string[] {
  return [SHAPE.encode({ verb: 'letter' }), escapeText(id)];
}

export function countSkipsArgs(handler: string, count: number): string[] {
  return [SHAPE.encode({ verb: 'skips' }), escapeText(handler), `${count}`];
}

function encodeEntry(entry: Entry): [due: string, state: string] {
  return [encodeDue(entry), encodeState(entry)];
}

export interface WriteAnswer {
  readonly status: keyof typeof LETTERS;
  readonly due?: number;
  /** Of a put, how many entries it counted as skipped. Its `row` is then the replaced schedule. */
  readonly count?: number;
  readonly row?: string;
}

/** One answer for each write of a call. */
export function decodeAnswers(text: string): WriteAnswer[] {
  const [letters, ...details] = text.split(RS);
  const answers = letters.split('').map((letter) => BARE_ANSWERS.get(letter)!);
  for (const detail of details) {
    const end = detail.indexOf(GS);
    const { position, due, count } = DETAIL.decode(detail.slice(0, end));
    answers[+position] = {
      status: answers[+position].status,
      due: due === '' ? undefined : +due,
      count: count === '' ? undefined : +count,
      row: detail.slice(end + 1),
    };
  }
  return answers;
}
