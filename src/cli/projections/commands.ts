import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

const handlers = importLazily(() => import('./projections.handler.js'));

export function addProjectionCommands(program: Command): void {
  const projections = program.command('projections').description('inspect and rebuild the read models');
  addCommand(projections, 'status', 'show the state, position and lag of each projection').action(
    handlers.handleProjectionsStatus,
  );
  addCommand(projections, 'rebuild [names...]', 'rebuild the named projections, or all of them, from the log').action(
    handlers.handleProjectionsRebuild,
  );
}
