import { ScheduleError } from '../../schedule/schedule.error.js';
import { chunksOf } from '../chunks.js';
import type { Pause, PauseResult } from '../limits.types.js';
import type {
  Eviction,
  EvictionResult,
  PollReply,
  PollRequest,
  ShardListener,
} from '../poll.types.js';
import { ANY_HANDLER, type Shard } from '../schedule.source.js';
import type {
  Amendment,
  Cancellation,
  CancelResult,
  LogBatch,
  Put,
  Removal,
  ScriptCall,
  StoredDeadLetter,
  WriteResult,
  WriteStatus,
} from '../store.types.js';
import { kindOf } from './lua/letters.lua.js';
import { decodeRow } from './lua/rows.lua.js';
import type { PayloadLoader } from './payload-loader.js';
import { PollSender } from './poll-sender.js';
import { ScheduledLua } from './scheduled-lua.js';
import { importDeadLetterScript } from './scripts/dead-letters.script.js';
import { evictArg, evictScript } from './scripts/evict.script.js';
import { expireMarkersScript } from './scripts/markers.script.js';
import { type OpenReply, openScript, upgradeScript } from './scripts/open.script.js';
import { decodePollReply } from './scripts/poll.script.js';
import { rebuildScript } from './scripts/rebuild.script.js';
import { renewScript } from './scripts/renew.script.js';
import { saveLedgerScript } from './scripts/roster.script.js';
import { writeScript } from './scripts/write.script.js';
import {
  amendArgs,
  cancelArgs,
  countSkipsArgs,
  decodeAnswers,
  logArgs,
  pauseArgs,
  putArgs,
  removeArgs,
  removeGroupArgs,
  removeLetterArgs,
  type WriteAnswer,
} from './write.codec.js';
import type { ShardLink } from './shard-link.js';
import { ShardReader } from './shard-reader.js';
import type { Subscriptions } from './subscriptions.js';
import { escapeText, STRAY_HANDLER, unescapeText, US } from './text.js';
import { type Answer, BATCH_ITEMS } from './write-queue.js';

type Written = WriteAnswer & { readonly status: WriteStatus; readonly now: number };

/** One hash slot's worth of keys. */
export class RedisShard extends ShardReader implements Shard {
  readonly lua: ScheduledLua;
  /** The start of its channels, which scripts derive from a key. */
  private readonly channelBase: string;
  private readonly polls: PollSender;
  private readonly decoded = new WeakMap<Answer, WriteAnswer[]>();

  constructor(
    link: ShardLink,
    private readonly subscriptions: Subscriptions,
    payloads: PayloadLoader,
  ) {
    super(link, payloads);
    this.lua = new ScheduledLua(link);
    this.polls = new PollSender(link);
    this.channelBase = link.connection.keyPrefix + link.base;
  }

  get format(): number {
    return this.link.format;
  }

  get hearsAnnouncements(): boolean {
    return this.subscriptions.isLive(this.channelBase);
  }

  now(): number {
    return this.link.now();
  }

  onDataLost(listener: () => void): void {
    this.link.onDataLost = listener;
  }

  /** `format` is what the shard gets if it is empty. */
  async open(create: boolean, format = this.format): Promise<OpenReply> {
    this.link.format = format;
    return (await this.link.run<OpenReply>(openScript, [create ? 'create' : ''])).body;
  }

  async put(puts: readonly Put[]): Promise<WriteResult[]> {
    const answers = await this.write(puts.map(putArgs));
    if (answers.every(({ row }) => row === undefined)) return answers;
    const results = answers.map(async (answer, i): Promise<WriteResult> => {
      const { status, now, due, count, row } = answer;
      const { id, payload } = puts[i].definition;
      if (count === undefined) {
        const stored = row ? await this.complete(id, row, payload) : undefined;
        return { status, now, due, stored: stored ?? undefined };
      }
      const old = decodeRow(id, row ?? '');
      const replaced = { count, old: old instanceof Error ? undefined : (old ?? undefined) };
      return { status, now, due, replaced };
    });
    return Promise.all(results);
  }

  remove(removals: readonly Removal[]): Promise<WriteResult[]> {
    return this.write(removals.map(removeArgs));
  }

  async amend(amendment: Amendment): Promise<WriteResult> {
    const [{ status, now, row = '' }] = await this.write([amendArgs(amendment)]);
    const stored = await this.complete(amendment.id, row, amendment.definition?.payload);
    return { status, now, stored: stored ?? undefined };
  }

  async removeGroup(group: string): Promise<{ removed: number; more: boolean }> {
    const [{ status, count = 0 }] = await this.write([removeGroupArgs(group)]);
    return { removed: count, more: status === 'exists' };
  }

  async cancel(cancellation: Cancellation): Promise<CancelResult> {
    const [{ status, count = 0, row }] = await this.write([cancelArgs(cancellation)]);
    return { status, count, running: Number(row) };
  }

  async pause(pause: Pause): Promise<PauseResult> {
    const [{ status, count }] = await this.write([pauseArgs(pause)]);
    return { wasPaused: status === 'exists', stamp: count };
  }

  async appendLog(batch: LogBatch, size: number): Promise<void> {
    await this.write([logArgs(batch, size)]);
  }

  async countSkips(handler: string, count: number): Promise<void> {
    await this.write([countSkipsArgs(handler, count)]);
  }

  async removeDeadLetter(id: string): Promise<boolean> {
    return (await this.write([removeLetterArgs(id)]))[0].status === 'done';
  }

  async importDeadLetter(letter: StoredDeadLetter, marker: string): Promise<boolean> {
    const names = [letter.id, letter.handler].map(escapeText);
    const args = [marker, kindOf(letter), ...names, JSON.stringify(letter)];
    return (await this.queue.alone(importDeadLetterScript, args)).text === '.';
  }

  async expireMarkers(markers: readonly string[]): Promise<void> {
    for (const chunk of chunksOf(markers, BATCH_ITEMS)) {
      await this.queue.alone(expireMarkersScript, chunk);
    }
  }

  async saveLedger(ledger: string, revision: number): Promise<boolean> {
    return (await this.queue.alone(saveLedgerScript, [`${revision}`, ledger])).text === '.';
  }

  async upgrade(revision: number): Promise<boolean> {
    return (await this.queue.alone(upgradeScript, [`${revision}`])).text === '.';
  }

  async poll(request: PollRequest): Promise<PollReply> {
    const { body, now } = await this.polls.send(request);
    const reply = decodePollReply(body, now, request);
    if (reply.unheard) void this.subscriptions.repair(this.channelBase);
    if (reply.heldIds > 0) this.subscriptions.keepAlive(this.channelBase);
    return reply;
  }

  async renew(replica: string, lease: number, atOnce = true): Promise<string | undefined> {
    const { body } = await this.link.run<string>(renewScript, [replica, `${lease}`], { atOnce });
    return body || undefined;
  }

  listen(replica: string, listener: ShardListener): Promise<void> {
    return this.subscriptions.set(this.channelBase, {
      channels: [`${this.channelBase}wake`, `${this.channelBase}replica:${replica}`],
      onChange: () => listener(0),
      onMessage: (message) => {
        const [due, handler] = message.split(US);
        const name = handler === STRAY_HANDLER ? ANY_HANDLER : handler && unescapeText(handler);
        listener(Number(due) || 0, handler ? name : undefined);
      },
    });
  }

  async evict(eviction: Eviction): Promise<EvictionResult> {
    const arg = evictArg(eviction);
    const total = { recovered: 0, replaced: 0 };
    let cursor = '0';
    do {
      const { body } = await this.link.run<[string, number, number]>(evictScript, [cursor, arg]);
      cursor = body[0];
      total.recovered += body[1];
      total.replaced += body[2];
    } while (cursor !== '0');
    return total;
  }

  async rebuild(restart: boolean): Promise<boolean> {
    return (await this.link.run<number>(rebuildScript, [restart ? 'restart' : ''])).body === 1;
  }

  runScript(call: ScriptCall): Promise<string | undefined> {
    return this.lua.run(call);
  }

  retireFences(): Promise<void> {
    return this.lua.retireFences();
  }

  /** Waits for every call that the writes went into, so that none is under way after a rejection. */
  private async write(writes: readonly string[][]): Promise<Written[]> {
    const shares = writes.map((args) => this.queue.share(writeScript, args));
    if (shares.length === 1) return [this.answerAt(await shares[0].answer, shares[0].position)];
    const calls = shares
      .filter((share, i) => share.answer !== shares[i - 1]?.answer)
      .map(({ answer }) => answer);
    await Promise.allSettled(calls);
    const answers = new Map<Promise<Answer>, Answer>();
    for (const call of calls) answers.set(call, await call);
    return shares.map(({ answer, position }) => this.answerAt(answers.get(answer)!, position));
  }

  private answerAt(answer: Answer, position: number): Written {
    let all = this.decoded.get(answer);
    if (!all) this.decoded.set(answer, (all = decodeAnswers(answer.text)));
    const { status, due, count, row } = all[position];
    if (status !== 'full') return { status, now: answer.now, due, count, row };
    throw new ScheduleError(
      'OUT_OF_MEMORY',
      `${this.link.connection.server} is out of memory and refused the write. Raise maxmemory or delete schedules.`,
    );
  }
}
