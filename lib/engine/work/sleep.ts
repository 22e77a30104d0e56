import type { Clock } from '../../source/clock.js';
import type { PollReply, ShardListener } from '../../source/poll.types.js';
import { ANY_HANDLER } from '../../source/schedule.source.js';
import type { EngineSettings } from '../engine.types.js';
import { Alarm } from './alarm.js';
import { Duty } from './duty.js';
import type { Lease } from './lease.js';
import { Pulse } from './pulse.js';
import type { Recovery } from './recovery.js';
import type { Assignment } from './work.types.js';

/** A shard's loop, as its sleep sees it. */
interface Sleeper {
  readonly lease: Lease;
  readonly hasLeft: boolean;
  ask(wanted?: 'poll' | 'watch'): void;
}

/** The time between a loop's polls. A due time, a wake-up or a heartbeat that finds news ends it. */
export class Sleep {
  readonly duty = new Duty();
  private readonly pulse = new Pulse();
  private readonly dueAlarm: Alarm;
  private readonly heartbeat: Alarm;
  /** The name under which the last poll was answered. */
  private replica = '';

  constructor(
    private readonly loop: Sleeper,
    private readonly assignment: Assignment,
    private readonly recovery: Recovery,
    private readonly settings: EngineSettings,
    private readonly clock: Clock,
  ) {
    this.dueAlarm = new Alarm(
      clock,
      () => assignment.shard.now(),
      () => loop.ask(),
    );
    this.heartbeat = new Alarm(
      clock,
      () => clock.monotonic(),
      () => void this.beat(),
      true,
    );
  }

  begin(replica: string, reply: PollReply): void {
    const { shard, roll, declarations, post } = this.assignment;
    const { wakeAt, now } = reply;
    this.replica = replica;
    // With permits from another shard, each replica has times of its own.
    const mayShare = shard.hearsAnnouncements && (post?.alone ?? true);
    this.duty.follow(replica, mayShare ? declarations?.roster : undefined);
    this.pulse.follow(reply);
    // A holder watches too: its polls are its sign of life if its subscription breaks unnoticed.
    this.awaitHeartbeat(this.recovery.nextWatch(reply.heldIds > 0));
    const time = wakeAt > now ? this.duty.timeFor(wakeAt) : wakeAt;
    this.dueAlarm.bringForward(Math.min(time, roll.wakeAt(now)));
  }

  end(): void {
    this.dueAlarm.clear();
    this.heartbeat.clear();
  }

  readonly hear: ShardListener = (due, name) => {
    if (this.loop.hasLeft) return;
    const { roll } = this.assignment;
    roll.expect(due, name);
    if (name === undefined) this.loop.ask('watch');
    else if (roll.isPaged(name)) this.dueAlarm.bringForward(due);
    else if (name === ANY_HANDLER || roll.named(name)) {
      this.dueAlarm.bringForward(this.duty.timeFor(due));
    }
  };

  private awaitHeartbeat(latest = Infinity): void {
    const { settings, clock } = this;
    const renewal = clock.monotonic() + Math.min(settings.pollInterval, settings.lease / 3);
    this.heartbeat.bringForward(Math.min(renewal, latest));
  }

  private async beat(): Promise<void> {
    const { loop, replica } = this;
    const { shard, declarations } = this.assignment;
    const stamp = this.pulse.take();
    if (stamp === undefined) return loop.ask();
    const renewing = shard.renew(replica, this.settings.lease, false);
    // The poll reports whatever is wrong.
    if ((await renewing.catch(() => undefined)) !== stamp) return loop.ask();
    if (loop.hasLeft) return;
    loop.lease.noteAnswer();
    this.recovery.noteAnswer(shard.now());
    declarations?.follow(replica, this.pulse.revision, shard.now());
    this.dueAlarm.check();
    this.awaitHeartbeat();
  }
}
