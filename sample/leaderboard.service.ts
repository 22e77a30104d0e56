import { Injectable, Logger, type OnApplicationBootstrap } from '@nestjs/common';
import { ScheduleService } from 'nestjs-redis-schedule';
import { redisUrl } from './environment.js';

const LEADERBOARD = 'schedule-sample:leaderboard';
const PLACES = 10;

/** Has Redis itself cut a sorted set down to its highest scores; no handler is involved. */
@Injectable()
export class LeaderboardService implements OnApplicationBootstrap {
  private readonly logger = new Logger(LeaderboardService.name);

  constructor(private readonly schedules: ScheduleService) {}

  async onApplicationBootstrap(): Promise<void> {
    // Lua needs a real Redis.
    if (redisUrl() === 'memory') return;
    // Adding the same recurring definition at each boot changes nothing.
    await this.schedules.addScript({
      id: 'trim-leaderboard',
      every: '1m',
      lua: "return redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -1 - tonumber(ARGV[1]))",
      keys: [LEADERBOARD],
      args: [PLACES],
    });
    this.logger.log(`Every minute, Redis trims ${LEADERBOARD} to its top ${PLACES}`);
  }
}
