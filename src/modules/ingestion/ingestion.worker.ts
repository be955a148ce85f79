import { defineWorkerTask } from '../../infrastructure/process/worker-task.js';
import { convertTelemetry } from './convert-telemetry.js';

export default defineWorkerTask(convertTelemetry);
