import { ScheduleError } from '../../schedule/schedule.error.js';
import { show } from '../../schedule/validation.js';
import type { Hold, SettlementResult } from '../../source/poll.types.js';
import type { Reporter } from '../reporter.js';
import type { PendingSettlement } from './work.types.js';

const BATCH_SETTLEMENTS = 250;
const BATCH_CHARS = 256 * 1024;

/** One shard's settlements, from a run's end until the store has taken them. */
export class Outbox {
  private waiting: PendingSettlement[] = [];
  private unanswered?: PendingSettlement[];

  constructor(private readonly reporter: Reporter) {}

  get size(): number {
    return this.waiting.length + (this.unanswered?.length ?? 0);
  }

  add(settlement: PendingSettlement): void {
    this.waiting.push(settlement);
  }

  holds(): Hold[] {
    return [...(this.unanswered ?? []), ...this.waiting].map(({ hold }) => hold);
  }

  /** The same ones until they are confirmed, since a repeated poll gets the first one's reply. */
  batch(): readonly PendingSettlement[] {
    if (this.unanswered) return this.unanswered;
    let size = 0;
    for (let chars = 0; size < this.waiting.length && size < BATCH_SETTLEMENTS; size++) {
      if (chars >= BATCH_CHARS) break;
      const letter = this.waiting[size].deadLetter;
      if (letter) chars += (letter.payload?.length ?? 0) + 2000;
    }
    return (this.unanswered = this.waiting.splice(0, size));
  }

  confirm(results: ReadonlyMap<number, SettlementResult>): void {
    const batch = this.unanswered ?? [];
    this.unanswered = undefined;
    for (let position = 0; position < batch.length; position++) {
      const { hold, move, outcome, confirm } = batch[position];
      const result = results.size === 0 ? 'applied' : (results.get(position) ?? 'applied');
      if (result !== 'refused') confirm?.(result);
      else if (outcome || move === 'finish') this.reportRefusal(hold);
    }
  }

  /** The replica leaves without an answer. */
  giveUp(): void {
    if (this.size === 0) return;
    this.reporter.log.warn(
      `Redis did not confirm the end of ${this.size} run(s) before shutdown. They may run again.`,
    );
    this.unanswered = undefined;
    this.waiting = [];
  }

  private reportRefusal({ id }: Hold): void {
    const message = `Schedule ${show(id)} was no longer held by this replica, so its run may be repeated.`;
    this.reporter.fault('Settling a run', new ScheduleError('LEASE_LOST', message, { value: id }));
  }
}
