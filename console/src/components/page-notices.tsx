import { useEffect, useState, type ReactNode } from 'react';
import { useHistoryState } from 'wouter/use-browser-location';
import type { FilterHistoryState } from '../filters.js';
import { detachedFailures } from '../use-api-mutation.js';
import { ActionAlert } from './query-state.js';

/** Names the query parameters that `useFilters` has removed from the URL. */
export function IgnoredFiltersNotice(): ReactNode {
  const parameters = useHistoryState<FilterHistoryState | null>()?.ignoredParameters;
  if (!parameters) return null;
  return (
    <p className="notice warning" role="status">
      This page ignored a part of the URL that is not valid here: <code>{parameters.join('&').slice(0, 300)}</code>
    </p>
  );
}

/** Renders the errors of mutations whose own component is no longer on the page. */
export function DetachedFailureAlert(): ReactNode {
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const showFailure = (event: Event): void =>
      setError(new Error(`An earlier request failed. ${(event as CustomEvent<Error>).detail.message}`));
    detachedFailures.addEventListener('failure', showFailure);
    return () => detachedFailures.removeEventListener('failure', showFailure);
  }, []);
  return (
    <ActionAlert error={error}>
      <button onClick={() => setError(undefined)}>Dismiss</button>
    </ActionAlert>
  );
}
