import {
  BadRequestException,
  Body,
  Controller,
  Delete,
  HttpCode,
  NotFoundException,
  Param,
  Post,
} from '@nestjs/common';
import { type CreatedReminder, RemindersService } from './reminders.service.js';

interface ReminderBody {
  text?: unknown;
  delay?: string | number;
  at?: string | number;
}

@Controller('reminders')
export class RemindersController {
  constructor(private readonly reminders: RemindersService) {}

  /** `delay` and `at` need no check here: `ScheduleService` refuses what it cannot read. */
  @Post()
  create(@Body() { text, delay, at }: ReminderBody = {}): Promise<CreatedReminder> {
    if (typeof text !== 'string' || !text.trim()) {
      throw new BadRequestException('Send JSON with "text", and either "delay" or "at".');
    }
    return this.reminders.create(text, { delay, at });
  }

  @Delete(':id')
  @HttpCode(204)
  async cancel(@Param('id') id: string): Promise<void> {
    if (!(await this.reminders.cancel(id))) throw new NotFoundException('No such reminder.');
  }
}
