import { randomBytes } from 'node:crypto';
import type { Script } from './script.js';
import type { ShardLink } from './shard-link.js';

export const BATCH_ITEMS = 250;
export const BATCH_CHARS = 256 * 1024;
/** Fewer are not worth a call before their callers' turn is over. */
const SMALLEST_EARLY_CALL = 40;

export interface Answer {
  readonly text: string;
  /** The server's time when the write took effect. */
  readonly now: number;
}

/** An item's place in a shared call. */
export interface Share {
  readonly answer: Promise<Answer>;
  readonly position: number;
}

interface Batch {
  readonly script: Script;
  readonly args: string[];
  readonly queuedAt: number;
  readonly answer: Promise<Answer>;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
  /** The first argument of its last item. */
  head: string | undefined;
  items: number;
  chars: number;
}

/**
 * A shard's writes, one call at a time. That keeps their order whatever is resent, lets one
 * receipt stand for all of them, and gathers those made meanwhile into the next call.
 */
export class WriteQueue {
  private readonly client = randomBytes(9).toString('base64url');
  private readonly waiting: Batch[] = [];
  private last?: Batch;
  private number = 0;
  private isCalling = false;
  private failing = false;

  constructor(private readonly link: ShardLink) {}

  /** Adds an item to a call that others may share. Its first argument is sent only if it differs. */
  share(script: Script, args: readonly string[]): Share {
    if (this.hasGatheredEnough()) this.sendNext();
    let batch = this.waiting.at(-1);
    if (batch?.script !== script || batch.items >= BATCH_ITEMS || batch.chars >= BATCH_CHARS) {
      batch = this.open(script);
    }
    for (let i = args[0] === batch.head ? 1 : 0; i < args.length; i++) {
      batch.args.push(args[i]);
      batch.chars += args[i].length;
    }
    batch.head = args[0];
    return { answer: batch.answer, position: batch.items++ };
  }

  async alone(script: Script, args: readonly string[]): Promise<Answer> {
    const batch = this.open(script);
    batch.args.push(...args);
    return batch.answer;
  }

  /** Waits until the writes queued so far are over. Resolves to `false` if the last one failed. */
  async flushed(): Promise<boolean> {
    return (await this.last?.answer.catch(() => false)) !== false;
  }

  private open(script: Script): Batch {
    let resolve!: Batch['resolve'];
    let reject!: Batch['reject'];
    const answer = new Promise<Answer>((...settlers) => ([resolve, reject] = settlers));
    const args = [this.client, `${++this.number}`, `${this.link.connection.timeout * 2}`];
    const queuedAt = performance.now();
    this.last = {
      script,
      args,
      queuedAt,
      answer,
      resolve,
      reject,
      head: undefined,
      items: 0,
      chars: 0,
    };
    this.waiting.push(this.last);
    if (!this.isCalling) process.nextTick(() => this.sendNext());
    return this.last;
  }

  /**
   * Once gathering has taken longer than a round trip, another call costs less than it gains: Redis
   * then works on some writes while this process prepares the others.
   */
  private hasGatheredEnough(): boolean {
    const [first] = this.waiting;
    if (this.isCalling || !first || first.items < SMALLEST_EARLY_CALL) return false;
    return performance.now() - first.queuedAt > this.link.roundTrip;
  }

  private sendNext(): void {
    if (this.isCalling) return;
    const batch = this.waiting.shift();
    if (!batch) return void (this.last = undefined);
    this.isCalling = true;
    // Time in the queue counts against a write only while Redis is not answering.
    const until =
      (this.failing ? batch.queuedAt : performance.now()) + this.link.connection.timeout;
    const call = this.link.run<string>(batch.script, batch.args, { isWrite: true, until });
    call.then(
      ({ body }) => {
        batch.resolve(toAnswer(body));
        this.goOn(false);
      },
      (error) => {
        batch.reject(error);
        this.goOn(true);
      },
    );
  }

  /** The callers go on first, so that their next writes share a call. */
  private goOn(failing: boolean): void {
    this.failing = failing;
    this.isCalling = false;
    process.nextTick(() => this.sendNext());
  }
}

function toAnswer(body: string): Answer {
  const space = body.indexOf(' ');
  return { now: Number(body.slice(0, space)), text: body.slice(space + 1) };
}
