import type { CoveragePath } from './paths.js';

export interface PathCoverage extends CoveragePath {
  exercised: 'never' | 'in a drill' | 'for real';
}
