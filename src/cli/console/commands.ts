import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

export function addConsoleCommand(program: Command): void {
  addCommand(program, 'open', 'open the web console with a single-use sign-in link')
    .option('--no-browser', 'print the link without opening a browser')
    .action(importLazily(() => import('./open.handler.js')).handleOpen);
}
