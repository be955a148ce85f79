import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

export function addFlushCommand(program: Command): void {
  addCommand(program, 'flush', 'send the events that were spooled to disk while the service was down')
    .option('--all', 'include events that were spooled for another URL and API key')
    .action(importLazily(() => import('./flush.handler.js')).handleFlush);
}
