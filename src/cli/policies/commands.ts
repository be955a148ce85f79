import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

export function addPolicyCommands(program: Command): void {
  const policy = program.command('policy').description('test policies against past proposals');
  addCommand(policy, 'test [file]', 'list the past proposals that the policies in a file would have blocked')
    .option('--account <id>', 'only proposals for this account')
    .option('--from <time>', 'only proposals at or after this time or date')
    .option('--to <time>', 'only proposals up to this time or date')
    .action(importLazily(() => import('./policy.handler.js')).handlePolicyTest);
}
