// A comparison server with the same HTTP stack as Gatebook: NestJS on Fastify, with class-validator on every event.
import 'reflect-metadata';
import { getPostgreSQLEventStore } from '@event-driven-io/emmett-postgresql';
import { BadRequestException, Body, Controller, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { IsObject, IsOptional, IsString, validateSync } from 'class-validator';
import pg from 'pg';

class PeerEvent {
  @IsString() type!: string;
  @IsString() id!: string;
  @IsOptional() @IsString() account?: string;
  @IsOptional() @IsString() time?: string;
  @IsObject() data!: { proposal?: string };
}

type EventAppender = (events: PeerEvent[]) => Promise<unknown>;
const connectionString = process.env.GATEBOOK_DATABASE_URL ?? '';

/** Uses no projections and no expected version. Each account or proposal is a stream, so conflicts are rare. */
async function createEmmettAppender(): Promise<EventAppender> {
  const store = getPostgreSQLEventStore(connectionString);
  await store.schema.migrate();
  const appendToStream: EventAppender = (events) => {
    const streamName = String(events[0]?.data.proposal ?? events[0]?.account);
    return store.appendToStream(
      streamName,
      events.map(({ type, data, ...envelope }) => ({ type, data: { ...envelope, ...data } })),
    );
  };
  // Concurrent appends to one stream can still conflict, so an append is retried twice, as an application would do.
  return (events) =>
    appendToStream(events)
      .catch(() => appendToStream(events))
      .catch(() => appendToStream(events));
}

async function createInsertAppender(): Promise<EventAppender> {
  const pool = new pg.Pool({ connectionString });
  await pool.query('create table events (seq bigserial primary key, event jsonb not null)');
  const text = 'insert into events (event) select jsonb_array_elements($1)';
  return (events) => pool.query({ name: 'insert', text, values: [JSON.stringify(events)] });
}

const appendEvents = await (process.argv[2] === 'emmett' ? createEmmettAppender() : createInsertAppender());

@Controller('v1/events')
class PeerController {
  @Post()
  async append(@Body() body: object): Promise<object> {
    const events = [body].flat().map((event) => Object.assign(new PeerEvent(), event));
    if (events.some((event) => validateSync(event).length > 0)) throw new BadRequestException();
    await appendEvents(events);
    return { appended: events.length };
  }
}

@Module({ controllers: [PeerController] })
class PeerModule {}

const app = await NestFactory.create(PeerModule, new FastifyAdapter({ bodyLimit: 2 ** 24 }), { logger: ['error'] });
await app.listen(0, '127.0.0.1');
console.log(JSON.stringify({ url: await app.getUrl() }));
