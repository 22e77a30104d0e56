/* eslint-disable no-control-regex -- the separators are control characters */

/** Separates fields. */
export const US = '\x1f';
/** Separates items. */
export const RS = '\x1e';
/** Separates the parts of an item, where each has fields. */
export const GS = '\x1d';

/** Has the lane of records whose own cannot be read. No escaped text is this. */
export const STRAY_HANDLER = '\x1c';

const RESERVED = /[\x1c-\x1f]/;

/** Twice as quick as `split`. Throws unless the text has so many fields. */
export function fieldsOf(text: string, count: number): string[] {
  const fields = new Array<string>(count);
  for (let i = 0, start = 0; i < count; i++) {
    const end = text.indexOf(US, start);
    if (end < 0 !== (i === count - 1)) {
      throw new Error(`it has ${text.split(US).length} fields instead of ${count}`);
    }
    fields[i] = text.slice(start, end < 0 ? text.length : end);
    start = end + 1;
  }
  return fields;
}

export function itemsOf(list: string): string[] {
  return list === '' ? [] : list.split(US);
}

/** Frees users' text of the separators, so that scripts can treat it as opaque. */
export function escapeText(text: string): string {
  if (!RESERVED.test(text)) return text;
  return text.replace(/[\x1c-\x1f]/g, (char) => `\x1c${char.charCodeAt(0) - 0x1c}`);
}

export function unescapeText(text: string): string {
  if (!text.includes('\x1c')) return text;
  return text.replace(/\x1c([0-3])/g, (_, digit: string) => String.fromCharCode(0x1c + +digit));
}
