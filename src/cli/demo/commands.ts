import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

export function addDemoCommand(program: Command): void {
  addCommand(program, 'demo', 'run three example scenarios on a temporary ledger')
    .option('--serve', 'open the web console with a month of sample data instead')
    .action(importLazily(() => import('./demo.handler.js')).handleDemo);
}
