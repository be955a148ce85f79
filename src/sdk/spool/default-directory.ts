// A module of its own, which is imported dynamically: `env-paths` throws while it loads if there is no home directory.
export { getSpoolDirectory } from '../../infrastructure/config/environment.js';
