import { useIsMutating } from '@tanstack/react-query';
import { useCallback, useLayoutEffect, useRef, useState, type MouseEvent, type ReactNode } from 'react';
import { flushSync } from 'react-dom';
import { API_MUTATIONS, queryClient } from '../api.js';

/** Longer than the interval of a double tap, and than the time that a person needs to notice a change. */
const LOCK_DURATION_MS = 600;

interface GuardedActionsProps {
  /** Identifies what the buttons mean. A new value locks them again. */
  revision?: string | number;
  children: ReactNode;
}

/**
 * A row of buttons that ignores a click that may have been aimed at something else. It is locked while any mutation is
 * pending, and briefly after it appears, moves or gets a new `revision`, and after a mutation settles.
 */
export function GuardedActions({ revision, children }: GuardedActionsProps): ReactNode {
  const groupRef = useRef<HTMLDivElement>(null);
  const timerRef = useRef<ReturnType<typeof setTimeout>>(undefined);
  const layoutRef = useRef({ top: 0, pageHeight: 0 });
  const [isLocked, setLocked] = useState(true);
  const isMutating = useIsMutating(API_MUTATIONS) > 0;
  const lockKey = `${revision} ${isMutating}`;
  const [previousLockKey, setPreviousLockKey] = useState(lockKey);
  if (lockKey !== previousLockKey) {
    setPreviousLockKey(lockKey);
    setLocked(true);
  }

  const restartTimer = useCallback(() => {
    clearTimeout(timerRef.current);
    timerRef.current = setTimeout(() => {
      timerRef.current = undefined;
      setLocked(false);
    }, LOCK_DURATION_MS);
  }, []);
  const lockIfMoved = useCallback(() => {
    const previous = layoutRef.current;
    const current = { top: getPageOffset(groupRef.current), pageHeight: document.body.scrollHeight };
    layoutRef.current = current;
    // A page that shrinks can clamp the scroll position, which moves the buttons in the viewport.
    if (current.top === previous.top && current.pageHeight >= previous.pageHeight) return;
    setLocked(true);
    restartTimer();
  }, [restartTimer]);

  useLayoutEffect(() => {
    restartTimer();
    // Rendered synchronously, so that the buttons look locked in the frame in which they move.
    const observer = new ResizeObserver(() => flushSync(lockIfMoved));
    for (const element of document.querySelectorAll('body, main')) observer.observe(element);
    return () => {
      observer.disconnect();
      clearTimeout(timerRef.current);
    };
  }, [lockKey, restartTimer, lockIfMoved]);

  // The rendered state can lag behind a second click, so this reads the sources of that state.
  const filterClick = (event: MouseEvent): void => {
    if (isImplicitSubmission(event)) return;
    lockIfMoved();
    if (timerRef.current === undefined && queryClient.isMutating(API_MUTATIONS) === 0) return;
    event.stopPropagation();
    event.preventDefault();
  };
  // Unlike `disabled`, `aria-disabled` keeps the keyboard focus on a button.
  return (
    <div
      ref={groupRef}
      className="actions guarded"
      role="group"
      aria-disabled={isLocked || isMutating}
      onClickCapture={filterClick}
    >
      {children}
    </div>
  );
}

/** `offsetTop` alone is relative to the nearest table cell or positioned ancestor. */
function getPageOffset(element: Element | null): number {
  return element instanceof HTMLElement ? element.offsetTop + getPageOffset(element.offsetParent) : 0;
}

/** The Enter key in an input makes the browser click the form's submit button. That click cannot have missed. */
function isImplicitSubmission({ detail, target }: MouseEvent): boolean {
  const input = document.activeElement;
  if (detail !== 0 || !(input instanceof HTMLInputElement) || !(target instanceof HTMLButtonElement)) return false;
  return input.form !== null && input.form === target.form;
}
