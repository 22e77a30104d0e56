import {
  BadRequestException,
  Body,
  Controller,
  Delete,
  Get,
  NotFoundException,
  Param,
  ParseIntPipe,
  Put,
} from '@nestjs/common';
import type { Schedule } from 'nestjs-redis-schedule';
import { DigestsService } from './digests.service.js';

@Controller('tenants/:tenant')
export class DigestsController {
  constructor(private readonly digests: DigestsService) {}

  @Put('digest')
  subscribe(
    @Param('tenant') tenant: string,
    @Body('hour', ParseIntPipe) hour: number,
    @Body('timeZone') timeZone?: string,
  ): Promise<Schedule> {
    if (!timeZone) throw new BadRequestException('Send a "timeZone", such as "Asia/Tokyo".');
    return this.digests.subscribe(tenant, hour, timeZone);
  }

  @Get('digest')
  async find(@Param('tenant') tenant: string): Promise<Schedule> {
    const digest = await this.digests.find(tenant);
    if (!digest) throw new NotFoundException('This tenant has no digest.');
    return digest;
  }

  @Delete()
  async remove(@Param('tenant') tenant: string): Promise<{ deleted: number }> {
    return { deleted: await this.digests.removeTenant(tenant) };
  }
}
