import type { Command } from 'commander';
import { DateTime } from 'luxon';
import { wallTime } from '../../dashboard/words/quantities.js';
import { previewSchedule } from '../../schedule/timing/preview-schedule.js';
import { timingWarnings } from '../../schedule/timing/timing-warnings.js';
import { parseTiming } from '../../schedule/timing/timing.js';
import type { Timing } from '../../schedule/timing/timing.types.js';
import { checkInteger } from '../../schedule/input/validation.js';
import { examples } from '../help.js';
import type { Session } from '../session.js';

type PreviewFlags = Omit<Timing, 'except'> & { except?: string[]; after?: string; count?: string };

export function addPreview(program: Command, session: Session): void {
  program
    .command('preview')
    .description('print the next times of a timing, without Redis')
    .option('--cron <expression>', 'a cron expression, in quotes')
    .option('--every <duration>', 'a period, such as 90m or "1 month"')
    .option('--rrule <rule>', 'an RFC 5545 rule')
    .option('--at <instant>', 'one instant')
    .option('--delay <duration>', 'one delay')
    .option('--time-zone <zone>', 'an IANA name or an offset (default: UTC)')
    .option('--start-at <instant>', 'no time is earlier')
    .option('--end-at <instant>', 'no time is later')
    .option('--max-occurrences <count>', 'the timing ends after this many')
    .option('--except <dates...>', 'dates, instants or periods as from..to, which have no times')
    .option('--after <instant>', 'list from here (default: now)')
    .option('--count <count>', 'how many, up to 1,000 (default: 5)')
    .showHelpAfterError('Add --help for usage. A cron expression or a rule goes in quotes.')
    .addHelpText(
      'after',
      examples(
        "preview --cron '0 9 * * MON-FRI' --time-zone Europe/Berlin",
        "preview --rrule 'FREQ=MONTHLY;BYDAY=-1FR' --start-at 2030-01-01T17:00 --count 12",
      ),
    )
    .action((flags: PreviewFlags) => printPreview(session, flags));
}

function printPreview({ terminal }: Session, flags: PreviewFlags): void {
  const { after, count = 5, except, ...rest } = flags;
  const timing = { ...rest, except: except?.map(toException) };
  const times = previewSchedule(timing, { after, count: checkInteger(count, '--count', 1, 1000) });
  const parsed = parseTiming(timing, { id: '', timeZone: 'UTC' });
  const local = (time: Date): string => wallTime(time, parsed.timeZone);
  const columns = {
    INSTANT: (time: Date) => time,
    DAY: (time: Date) => DateTime.fromSQL(local(time), { zone: 'UTC', locale: 'en' }).weekdayShort,
    [`IN ${parsed.timeZone}`]: local,
  };
  terminal.result(times, () => terminal.table(columns, times));
  if (times.length === 0) terminal.note('This timing has no later times.');
  for (const { message } of timingWarnings(timing, parsed, Date.now())) {
    terminal.note(`warning: ${message}`);
  }
}

function toException(text: string): string | { from: string; to: string } {
  const [, from, to] = /^(.*?)\.\.(.*)$/s.exec(text) ?? [];
  return from === undefined ? text : { from, to };
}
