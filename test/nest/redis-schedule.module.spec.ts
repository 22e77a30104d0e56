import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Inject, Injectable, Module } from '@nestjs/common';
import { Cron, Interval, RedisScheduleModule, ScheduleService, Timeout } from '../../lib/index.js';
import { bootApp, bootModules, bootVirtualApp, logged } from '../support/app.js';
import { freePort, useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const server = useRedis();
const memory = { connection: 'memory', prefix: 'test' };

afterEach(() => void jest.restoreAllMocks());

describe('registration', () => {
  @Injectable()
  class Options {
    constructor(@Inject('ZONE') private readonly timeZone: string) {}

    async createRedisScheduleOptions() {
      return { ...memory, timeZone: this.timeZone };
    }
  }

  @Module({
    providers: [{ provide: 'ZONE', useValue: 'Asia/Tokyo' }, Options],
    exports: ['ZONE', Options],
  })
  class Settings {}

  it.each([
    ['useFactory', { inject: ['ZONE'], useFactory: async (timeZone) => ({ ...memory, timeZone }) }],
    ['useClass', { useClass: Options }],
    ['useExisting', { useExisting: Options }],
  ])('takes options from %s', async (_name, source) => {
    const root = RedisScheduleModule.forRootAsync({ imports: [Settings], ...source });
    const schedules = (await bootModules({ imports: [root] })).get(ScheduleService);
    const { timing } = await schedules.add({ handler: 'h', cron: '0 9 * * *' });
    expect(timing.timeZone).toBe('Asia/Tokyo');
  });

  it.each([{}, { useClass: Options, useExisting: Options }])('needs one source of options', (o) => {
    expect(() => RedisScheduleModule.forRootAsync(o)).toThrow(/exactly one/);
  });

  it('provides the service to modules that do not import it', async () => {
    @Module({})
    class Feature {
      constructor(readonly schedules: ScheduleService) {}
    }
    const { app, schedules } = await bootApp({}, [], { imports: [Feature] });
    expect(app.get(Feature).schedules).toBe(schedules);
  });

  it('fails the boot when imported twice, even with equal options', async () => {
    @Module({ imports: [RedisScheduleModule.forRoot(memory)] })
    class Feature {}
    await expect(
      bootModules({ imports: [RedisScheduleModule.forRoot(memory), Feature] }),
    ).rejects.toThrow(/imported 2 times/);
  });

  it('allows a bare import beside the one forRoot', async () => {
    @Module({ imports: [RedisScheduleModule] })
    class Feature {}
    const { schedules } = await bootApp({}, [], { imports: [Feature] });
    expect(await schedules.get('none')).toBeNull();
  });

  it('takes no mock of useMocker for the testing kit', async () => {
    const imports = [RedisScheduleModule.forRoot(memory)];
    const app = await bootModules({ imports }, (builder) => builder.useMocker(() => ({})));
    expect((await app.get(ScheduleService).health()).status).toBe('up');
  });

  it('says at boot that memory keeps nothing', async () => {
    await bootApp();
    expect(logged('warn')).toEqual([expect.stringMatching(/'memory'.*lost/)]);
  });
});

describe('REDIS_SCHEDULE_DISABLED', () => {
  const setVariable = (value: string) =>
    jest.replaceProperty(process, 'env', { ...process.env, REDIS_SCHEDULE_DISABLED: value });

  it('leaves the service working, and declares, imports and runs nothing', async () => {
    const ran: string[] = [];
    const tasks = (replica: string) => {
      class Tasks {
        @Interval(10, { name: replica })
        stored() {
          ran.push(replica);
        }

        @Timeout(0)
        local() {
          ran.push(replica);
        }
      }
      return [Tasks];
    };
    const options = { connection: server.url, prefix: 'disabled' };
    const read = jest.fn();

    setVariable('TRUE');
    const cli = await bootApp({ ...options, migrateFrom: { name: 'old', read } }, tasks('cli'));
    await cli.schedules.add({ id: 'added', handler: 'h', delay: '1h' });
    setVariable('');
    await bootApp(options, tasks('worker'));
    await until(() => ran.length > 3);

    expect(ran).not.toContain('cli');
    expect(read).not.toHaveBeenCalled();
    const { items } = await cli.schedules.list();
    expect(items.map(({ id }) => id).sort()).toEqual(['added', 'worker']);
    expect(logged('warn')).toContainEqual(expect.stringContaining('REDIS_SCHEDULE_DISABLED'));
  });

  it('lets a script that never calls the service boot without Redis', async () => {
    setVariable('1');
    const connection = `redis://127.0.0.1:${await freePort()}`;
    await expect(bootApp({ connection })).resolves.toBeDefined();
  });

  it('refuses a value that is neither true nor false', async () => {
    setVariable('ture');
    await expect(bootApp()).rejects.toThrow(/REDIS_SCHEDULE_DISABLED.*ture/);
  });
});

describe("the warning about the host's zone", () => {
  class Tasks {
    @Cron('0 9 * * *')
    first() {}

    @Cron('0 10 * * *')
    second() {}
  }

  const hostIsAt = (offset: (date: Date) => number) =>
    jest.spyOn(Date.prototype, 'getTimezoneOffset').mockImplementation(function (this: Date) {
      return offset(this);
    });

  it('is given once, also where only summer time differs', async () => {
    hostIsAt((date) => (date.getMonth() === 6 ? -60 : 0));
    await bootVirtualApp({}, [Tasks]);
    expect(logged('warn')).toEqual([expect.stringMatching(/Tasks.first.*UTC/)]);
  });

  it('is given for an added cron without a zone', async () => {
    hostIsAt(() => -60);
    const { schedules } = await bootVirtualApp();
    await schedules.add({ handler: 'h', cron: '0 9 * * *', timeZone: 'UTC' });
    await schedules.add({ handler: 'h', every: '1h' });
    await schedules.addMany([{ id: 'bare', handler: 'h', cron: '0 9 * * *' }]);
    expect(logged('warn').filter((line) => line.includes('UTC'))).toEqual([
      expect.stringContaining('"bare"'),
    ]);
  });

  it.each([
    ['the module names a zone', -60, { timeZone: 'UTC' }],
    ['the host is on UTC', 0, {}],
  ])('is not given when %s', async (_when, offset, options) => {
    hostIsAt(() => offset);
    await bootVirtualApp(options, [Tasks]);
    expect(logged('warn')).toEqual([]);
  });
});
