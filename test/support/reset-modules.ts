import { vi } from 'vitest';

// Runs before each test file, so that module state, such as the counter of `generateId`, does not depend on file order.
vi.resetModules();
