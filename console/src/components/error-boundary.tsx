import { Component, type ReactNode } from 'react';
import { Alert } from './query-state.js';

/** Catches a page's rendering errors, so that the navigation stays usable. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <Alert>This page could not be shown: {error.message}</Alert> : this.props.children;
  }
}
