import type { PollRequest } from '../poll.types.js';
import { OUT_OF_ORDER, pollArgs, pollScript } from './scripts/poll.script.js';
import type { ShardLink } from './shard-link.js';

type Answer = { body: string | string[]; now: number };

interface Sent extends Pick<PollRequest, 'replica' | 'sequence'> {
  readonly wasAnswered: Promise<boolean>;
}

/**
 * Sends a shard's polls. Redis refuses one that has overtaken the poll before it. Once that is
 * answered the refused one is no longer ahead, even if a failover has lost the other.
 */
export class PollSender {
  private last?: Sent;

  constructor(private readonly link: ShardLink) {}

  send(request: PollRequest): Promise<Answer> {
    const { replica, sequence } = request;
    const answer = this.sendAfter(this.last, request);
    this.last = { replica, sequence, wasAnswered: answer.then(Boolean, () => false) };
    return answer;
  }

  private async sendAfter(before: Sent | undefined, request: PollRequest): Promise<Answer> {
    const answer = await this.link.run<Answer['body']>(pollScript, pollArgs(request));
    if (answer.body !== OUT_OF_ORDER) return answer;
    const follows = before?.replica === request.replica && before.sequence === request.sequence - 1;
    if (!follows || !(await before.wasAnswered)) throw new Error('Polls out of order');
    return this.link.run<Answer['body']>(pollScript, pollArgs({ ...request, ahead: false }));
  }
}
