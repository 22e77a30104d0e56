/** A replica that kills itself at its nth script run, before or after Redis has executed it. */
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RedisScheduleModule } from 'nestjs-redis-schedule';

const [connection, prefix, when, nth] = process.argv.slice(2);
let runs = 0;

class Doom {
  async use(_run, next) {
    const isLast = ++runs === Number(nth);
    if (!isLast || when === 'after') await next();
    if (isLast) process.kill(process.pid, 'SIGKILL');
  }
}

const options = { connection, prefix, scripts: true, lease: '1s', requireConnection: false };
class AppModule {}
Module({ imports: [RedisScheduleModule.forRoot({ ...options, middleware: [Doom] })] })(AppModule);

process.once('disconnect', () => process.exit());
await NestFactory.createApplicationContext(AppModule, { logger: false });
