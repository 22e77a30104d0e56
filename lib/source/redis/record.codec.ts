/** Turns a definition into the fields of a record, and a record back into a definition. */
import { createHash } from 'node:crypto';
import type { Definition } from '../../schedule/entry/entry.types.js';
import { SCRIPT_HANDLER } from '../schedule.source.js';
import { BODY, FLAG, RECORD } from './stored-texts.js';
import { decodeSpec, encodeSpec } from './spec.codec.js';
import { escapeText, fieldsOf, unescapeText, US } from './text.js';

/** Lua copies every string that it reads, so a longer payload is kept out of the record. */
const INLINE_PAYLOAD_BYTES = 1024;

const { at: AT } = RECORD;
const FIELD_COUNT = AT.body + BODY.names.length;

export interface EncodedDefinition {
  flags: string;
  lane: string;
  group: string;
  body: string;
  /** The payload, if it is stored apart. */
  apart: string;
}

export interface DecodedRecord {
  definition: Definition;
  incarnation: string;
  paused: boolean;
  payloadDigest: string | undefined;
  due: string;
  state: string;
}

export function payloadDigest(payload: string): string {
  return createHash('sha256').update(payload).digest('base64url');
}

export function encodeDefinition(definition: Definition): EncodedDefinition {
  const { payload, handler, group } = definition;
  const isApart =
    payload !== undefined &&
    payload.length * 3 > INLINE_PAYLOAD_BYTES &&
    Buffer.byteLength(payload) > INLINE_PAYLOAD_BYTES;
  // The `=` tells an empty payload from none.
  const field =
    payload === undefined ? '' : isApart ? payloadDigest(payload) : `=${escapeText(payload)}`;
  return {
    flags:
      (definition.recurrence ? FLAG.recurring : '') +
      (definition.declared ? FLAG.declared : '') +
      (handler === SCRIPT_HANDLER ? FLAG.script : '') +
      (isApart ? FLAG.apart : ''),
    lane: `${definition.policy.priority ?? ''}:${escapeText(handler)}`,
    group: group === undefined ? '' : escapeText(group),
    body: encodeSpec(definition) + US + field,
    apart: isApart ? payload : '',
  };
}

/** The escaped handler of a lane. */
export function handlerOf(lane: string): string {
  return lane.slice(lane.indexOf(':') + 1);
}

/** Throws a `ForeignSpec`, or another error if the record is damaged. */
export function decodeRecord(id: string, text: string): DecodedRecord {
  const fields = fieldsOf(text, FIELD_COUNT);
  const flags = fields[AT.flags];
  const group = fields[AT.group];
  const payload = fields[AT.body + BODY.at.payload];
  const spec = decodeSpec(fields[AT.body + BODY.at.spec]);
  if (flags.includes(FLAG.recurring) !== (spec.recurrence !== undefined)) {
    throw new Error('it lacks a timing');
  }
  const isApart = flags.includes(FLAG.apart);
  return {
    definition: {
      id,
      handler: unescapeText(handlerOf(fields[AT.lane])),
      group: group === '' ? undefined : unescapeText(group),
      declared: flags.includes(FLAG.declared),
      timeZone: spec.timeZone,
      recurrence: spec.recurrence,
      at: spec.at,
      policy: spec.policy,
      scriptKey: spec.scriptKey,
      payload: isApart || payload === '' ? undefined : unescapeText(payload.slice(1)),
      meta: spec.meta,
      unknown: spec.unknown,
    },
    incarnation: fields[AT.incarnation],
    paused: flags.includes(FLAG.paused),
    payloadDigest: isApart ? payload : undefined,
    due: fields[AT.due],
    state: fields[AT.state],
  };
}
