import { ConfigurableModuleBuilder, Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { Gatebook, type GatebookOptions } from './gatebook.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<GatebookOptions>()
  .setClassMethodName('forRoot')
  .setExtras({}, (module) => ({ ...module, global: true }))
  .build();

/** Provides `Gatebook` as a global provider, and flushes its queue when the application shuts down. */
@Module({
  providers: [
    {
      provide: Gatebook,
      inject: [MODULE_OPTIONS_TOKEN],
      useFactory: (options?: GatebookOptions) => new Gatebook(options),
    },
  ],
  exports: [Gatebook],
})
export class GatebookModule extends ConfigurableModuleClass implements OnApplicationShutdown {
  constructor(@Inject(Gatebook) private readonly gatebook: Gatebook) {
    super();
  }

  onApplicationShutdown(): Promise<void> {
    // Each error has already been passed to `onError`, and must not prevent other modules from shutting down.
    return this.gatebook.flush().catch(() => undefined);
  }
}
