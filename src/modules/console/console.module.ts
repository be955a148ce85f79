import { fastifyStatic } from '@fastify/static';
import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { decodePathSegment } from '../../domain/path-segment.js';
import { resolvePackagePath } from '../../infrastructure/package.js';
import { ProjectionsModule } from '../projections/projections.module.js';
import { OverviewController } from './overview.controller.js';
import { PagesController } from './pages.controller.js';

@Module({ imports: [ProjectionsModule], controllers: [PagesController, OverviewController] })
export class ConsoleModule {
  constructor(host: HttpAdapterHost<FastifyAdapter>) {
    const server = host.httpAdapter.getInstance();
    const options = { root: resolvePackagePath('dist/console'), serve: false, preCompressed: true };
    // Not awaited: that would make Fastify build the routes before Nest has installed its error handler.
    void server.register(fastifyStatic, options);
    // A browser cannot send the ids `.` and `..` in a path, so every route accepts their prefixed form.
    server.addHook('onRequest', (request, _, done) => {
      const params = request.params as Record<string, string>;
      for (const [name, segment] of Object.entries(params)) params[name] = decodePathSegment(segment);
      done();
    });
  }
}
