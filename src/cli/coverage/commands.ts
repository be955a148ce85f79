import type { Command } from 'commander';
import { addCommand, importLazily } from '../support/command-builder.js';

export function addCoverageCommand(program: Command): void {
  addCommand(program, 'coverage', 'list the workflow paths and gates that have never been exercised').action(
    importLazily(() => import('./coverage.handler.js')).handleCoverage,
  );
}
