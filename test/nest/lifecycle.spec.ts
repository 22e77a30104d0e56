import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { Global, Injectable, Module } from '@nestjs/common';
import { Redis } from 'ioredis';
import {
  Cron,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
  Timeout,
} from '../../lib/index.js';
import { bootApp } from '../support/app.js';
import { freePort, useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const server = useRedis();
let client: Redis;
let trace: string[];

beforeEach(() => {
  client = new Redis(server.url);
  trace = [];
});
afterEach(() => client.disconnect());

async function otherConnections() {
  return ((await client.client('LIST')) as string).trim().split('\n').length - 1;
}

/** A root provider, a nested module and a global module, which Nest puts at different ranks. */
function everywhere(Hooks: any) {
  @Module({ providers: [Hooks] })
  class Deep {}
  @Module({ imports: [Deep] })
  class Feature {}
  @Global()
  @Module({ providers: [Hooks] })
  class Database {}
  return { imports: [Feature, Database] };
}

describe('booting', () => {
  it("runs nothing until every module's onApplicationBootstrap has ended", async () => {
    @Injectable()
    class Hooks {
      constructor(readonly schedules: ScheduleService) {}

      async onModuleInit() {
        await this.schedules.add({ id: 'early', handler: 'work', delay: 0 });
      }

      async onApplicationBootstrap() {
        await sleep(30);
        trace.push('bootstrapped');
      }
    }
    class Tasks {
      @ScheduleHandler('work')
      @Timeout(0)
      work() {
        trace.push('ran');
      }
    }
    await bootApp({ connection: server.url }, [Hooks, Tasks], everywhere(Hooks));
    await until(() => trace.length === 5);
    expect(trace).toEqual(['bootstrapped', 'bootstrapped', 'bootstrapped', 'ran', 'ran']);
  });

  it('has not connected when another module fails it', async () => {
    const received = async () => /total_connections_received:(\d+)/.exec(await client.info())![1];
    class Broken {
      onApplicationBootstrap() {
        throw new Error('no database');
      }
    }
    const before = await received();
    await expect(bootApp({ connection: server.url }, [Broken])).rejects.toThrow('no database');
    expect(await received()).toBe(before);
  });

  it('disconnects when another module fails it after using the service', async () => {
    @Injectable()
    class Broken {
      constructor(readonly schedules: ScheduleService) {}

      async onModuleInit() {
        await this.schedules.add({ handler: 'work', delay: '1h' });
        throw new Error('no database');
      }
    }
    await expect(bootApp({ connection: server.url }, [Broken])).rejects.toThrow('no database');
    await until(async () => (await otherConnections()) === 0);
  });

  it('disconnects when a declaration fails it', async () => {
    @Injectable()
    class Tasks {
      constructor(readonly schedules: ScheduleService) {}

      async onModuleInit() {
        await this.schedules.get('anything');
      }

      @Cron('never')
      work() {}
    }
    await expect(bootApp({ connection: server.url }, [Tasks])).rejects.toThrow(/Tasks\.work/);
    await until(async () => (await otherConnections()) === 0);
  });

  it('fails without Redis, naming the address and not the password', async () => {
    const port = await freePort();
    const connection = `redis://:hunter2@127.0.0.1:${port}`;
    const error = await bootApp({ connection, commandTimeout: 300 }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'CONNECTION_FAILED' });
    expect(error.message).toContain(String(port));
    expect(error.message).not.toContain('hunter2');
  });

  it('goes on without Redis when requireConnection is false', async () => {
    const connection = `redis://127.0.0.1:${await freePort()}`;
    const { schedules } = await bootApp({
      connection,
      commandTimeout: 300,
      requireConnection: 'false',
    });
    expect((await schedules.health()).status).toBe('down');
  });
});

describe('closing', () => {
  it('lets handlers finish, and use the service, before any module is destroyed', async () => {
    class Hooks {
      onModuleDestroy() {
        trace.push('destroyed');
      }
    }
    @Injectable()
    class Tasks {
      constructor(readonly schedules: ScheduleService) {}

      @ScheduleHandler('work')
      async work() {
        trace.push('started');
        await sleep(200);
        await this.schedules.add({ handler: 'work', delay: 0 });
        trace.push('finished');
      }
    }
    const options = { connection: server.url };
    const { app, schedules } = await bootApp(options, [Hooks, Tasks], everywhere(Hooks));
    await new Promise((started) => {
      schedules.on('started', started);
      void schedules.add({ handler: 'work', delay: 0 });
    });
    await app.close();
    expect(trace).toEqual(['started', 'finished', 'destroyed', 'destroyed', 'destroyed']);
  });

  it("keeps the service working through every module's shutdown hooks", async () => {
    @Injectable()
    class Hooks {
      constructor(readonly schedules: ScheduleService) {}

      async onModuleDestroy() {
        trace.push((await this.schedules.add({ handler: 'destroy', delay: '1h' })).handler);
      }

      async onApplicationShutdown() {
        trace.push((await this.schedules.add({ handler: 'shutdown', delay: '1h' })).handler);
      }
    }
    const { app } = await bootApp({ connection: server.url }, [Hooks], everywhere(Hooks));
    await app.close();
    expect(trace.splice(0)).toEqual([...Array(3).fill('destroy'), ...Array(3).fill('shutdown')]);
    // The app is closed again after the test, and these hooks would then meet a closed service.
    Hooks.prototype.onModuleDestroy = Hooks.prototype.onApplicationShutdown = async () => {};
  });

  it('aborts a handler that outlasts shutdownTimeout', async () => {
    class Tasks {
      @ScheduleHandler('work')
      async work({ signal }: ScheduleRun) {
        trace.push('started');
        await once(signal, 'abort');
        trace.push(signal.reason.code);
      }
    }
    const { app, schedules } = await bootApp({ connection: server.url, shutdownTimeout: 50 }, [
      Tasks,
    ]);
    await schedules.add({ handler: 'work', delay: 0 });
    await until(() => trace.length === 1);
    await app.close();
    expect(trace).toEqual(['started', 'SHUTDOWN']);
  });

  it("leaves no connection, and leaves the application's own client open", async () => {
    const { app, schedules } = await bootApp({ connection: client });
    await schedules.add({ handler: 'work', delay: '1h' });
    expect(await otherConnections()).toBeGreaterThan(0);
    await app.close();
    await until(async () => (await otherConnections()) === 0);
    await expect(schedules.get('any')).rejects.toMatchObject({ code: 'CLOSED' });
  });
});
