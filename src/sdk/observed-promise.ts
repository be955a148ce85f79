/** A promise that tracks whether it has been observed, that is, awaited or given a handler. */
export class ObservedPromise<Value> extends Promise<Value> {
  isObserved = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  /** Wraps `promise`. An unobserved rejection goes to `onUnobservedError` instead of terminating the process. */
  static wrap<Value>(promise: Promise<Value>, onUnobservedError: (error: unknown) => void): Promise<Value> {
    const observed: ObservedPromise<Value> = new ObservedPromise<Value>((resolve, reject: (error: unknown) => void) => {
      promise.then(resolve, (error: unknown) => {
        // Bypasses the overridden `then`, so that the rejection is handled but not marked as observed.
        void Promise.prototype.then.call(observed, undefined, () =>
          setImmediate(() => observed.isObserved || onUnobservedError(error)),
        );
        reject(error);
      });
    });
    return observed;
  }

  override then<Fulfilled = Value, Rejected = never>(
    onFulfilled?: ((value: Value) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isObserved = true;
    return super.then(onFulfilled, onRejected);
  }
}
