import { describe, expect, it } from '@jest/globals';
import { type Fault, hitsRun, judge, type Run } from '../../scripts/chaos/ledger.js';

const AT = 100_000;
const OCCURRENCE = { id: 'job', at: AT };

/** Times are in ms after the occurrence. */
function run(replica: string, start: number, end?: number, more: Partial<Run> = {}): Run {
  const endedAt = end === undefined ? undefined : AT + end;
  return { ...OCCURRENCE, replica, token: AT + start, startedAt: AT + start, endedAt, ...more };
}

function fault(kind: Fault['kind'], replica: string | undefined, from: number, to = Infinity) {
  return { kind, replica, from: AT + from, to: AT + to };
}

function offences(runs: Run[], faults: Fault[] = [], occurrence = {}) {
  const { violations } = judge([{ ...OCCURRENCE, ...occurrence }], runs, faults);
  return Object.entries(violations).flatMap(([name, cases]) => cases.map(() => name));
}

describe('the ledger', () => {
  it('accepts one run, on time', () => {
    expect(offences([run('a', 0, 10)])).toEqual([]);
  });

  it.each([
    ['never began', []],
    ['died with its replica', [run('a', 0)]],
    ['failed and was not retried', [run('a', 0, 10, { failed: true })]],
  ])('calls an occurrence lost that %s', (_, runs) => {
    expect(offences(runs, [fault('kill', 'a', 20)])).toEqual(['lost']);
  });

  it('lets a policy skip an occurrence, but not one that has begun', () => {
    expect(judge([{ ...OCCURRENCE, skippable: true }], [], []).skipped).toBe(1);
    expect(offences([run('a', 0)], [], { skippable: true })).toEqual(['lost']);
  });

  it('calls a run early that is 1 ms early', () => {
    expect(offences([run('a', -1, 10)])).toEqual(['early']);
  });

  it('notices a run off the timetable', () => {
    expect(offences([run('a', 5, 10, { at: AT + 1 })])).toEqual(['lost', 'unplanned']);
  });

  it('forbids a run only if its delete was acknowledged in time', () => {
    expect(offences([], [], { deletedAt: AT - 1 })).toEqual([]);
    expect(offences([run('a', 0, 10)], [], { deletedAt: AT - 1 })).toEqual(['deleted']);
    expect(offences([run('a', 0, 10)], [], { deletedAt: AT + 5 })).toEqual([]);
  });

  it('takes a run after a failure for a retry', () => {
    const runs = [run('a', 0, 10, { failed: true }), run('b', 1000, 1010)];
    const verdict = judge([OCCURRENCE], runs, [fault('kill', 'a', 500)]);
    expect(verdict).toMatchObject({ retries: 1, completed: 1 });
    expect(offences(runs)).toEqual([]);
  });
});

describe('a repeat after 20 s', () => {
  const repeat = run('b', 20_000, 20_010);

  it.each([
    ['was killed during the run', run('a', 0), [fault('kill', 'a', 5)], 'kill'],
    ['was killed before it could settle', run('a', 0, 10), [fault('kill', 'a', 15)], 'kill'],
    ['was frozen for long', run('a', 0, 9000), [fault('freeze', 'a', 5, 9000)], 'freeze'],
    ['was cut off for long', run('a', 0, 10), [fault('cut', 'a', 5, 9000)], 'cut'],
    ['stalled for long', run('a', 0, 9000), [fault('stall', 'a', 5, 9000)], 'stall'],
    [
      'was frozen between its claim and its start',
      run('a', 21_001, 21_010, { token: AT }),
      [fault('freeze', 'a', 5, 21_000)],
      'freeze',
    ],
    [
      'was cut off twice without a break',
      run('a', 0, 10),
      [fault('cut', 'a', 5, 1800), fault('cut', 'a', 1900, 3700)],
      'cut',
    ],
    [
      'could not settle during an outage, and was then killed',
      run('a', 0, 10),
      [fault('outage', undefined, 5, 8000), fault('kill', 'a', 9000)],
      'kill',
    ],
  ])('is excused if the first replica %s', (_, earlier, faults, cause) => {
    expect(offences([repeat, earlier], faults)).toEqual([]);
    expect(judge([OCCURRENCE], [repeat, earlier], faults).excused).toEqual({ [cause]: 1 });
  });

  it.each([
    ['nothing happened', run('a', 0, 10), []],
    ['another replica was killed', run('a', 0, 10), [fault('kill', 'c', 5)]],
    ['the second replica was frozen', run('a', 0, 10), [fault('freeze', 'b', 5, 9000)]],
    ['the freeze was brief', run('a', 0, 1900), [fault('freeze', 'a', 5, 1800)]],
    ['one reply was lost', run('a', 0, 10), [fault('cut', 'a', 5, 6)]],
    ['only Redis was down', run('a', 0, 10), [fault('outage', undefined, 5, 9000)]],
    ['the fault was over before the run', run('a', 0, 10), [fault('cut', 'a', -9000, -1000)]],
    ['the fault came long after the run', run('a', 0, 10), [fault('kill', 'a', 5000)]],
    ['the kill came after the repeat', run('a', 0), [fault('kill', 'a', 20_001)]],
    ['the silence had only just begun', run('a', 0), [fault('freeze', 'a', 19_000, 29_000)]],
    ['the run had been settled', run('a', 0, 10, { settled: true }), [fault('kill', 'a', 15)]],
    ['both had one token', run('a', 0, 10, { token: repeat.token }), [fault('kill', 'a', 5)]],
  ])('is a violation if %s', (_, earlier, faults) => {
    expect(offences([earlier, repeat], faults)).toEqual(['doubled']);
  });

  it('does not excuse a third run', () => {
    const runs = [run('a', 0), repeat, run('c', 20_500, 20_510)];
    expect(offences(runs, [fault('kill', 'a', 5)])).toEqual(['doubled']);
  });
});

it.each([
  [true, fault('kill', 'a', 5), run('a', 0)],
  [true, fault('outage', undefined, 5, 50), run('a', 0, 10)],
  [false, fault('kill', 'b', 5), run('a', 0, 10)],
  [false, fault('cut', 'a', 15, 50), run('a', 0, 10)],
  [false, fault('outage', undefined, 5000, 5050), run('a', 0)],
])('says %s of whether %j hit %j in flight', (expected, struck, running) => {
  expect(hitsRun(struck, [running])).toBe(expected);
});
