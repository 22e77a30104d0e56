import { type ArgumentsHost, BadRequestException, Catch } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { ScheduleError } from 'nestjs-redis-schedule';

/** Answers a bad time, zone or payload with a 400 and the package's explanation. */
@Catch(ScheduleError)
export class ScheduleErrorFilter extends BaseExceptionFilter {
  override catch(error: ScheduleError, host: ArgumentsHost): void {
    const isBadInput = error.code.startsWith('INVALID_') || error.code === 'PAYLOAD_TOO_LARGE';
    super.catch(isBadInput ? new BadRequestException(error.message) : error, host);
  }
}
