// Each kind of pagination, as a first request and a step from one page to the next request.

import { isLosslessNumber } from 'lossless-json';
import { PermanentError, PipelineExecutionError } from '../../pipeline/errors.ts';
import type { JsonAnswer } from './client.ts';
import { resolveLink } from './http.ts';
import { countAt, textAt, valueAt } from './json.ts';
import { nextLink } from './link-header.ts';
import type { CursorPagination, OffsetPagination, PagePagination, Pagination } from './options.ts';
import { type PageRequest, placeOf, withParam } from './page-request.ts';

export interface FetchedPage extends JsonAnswer {
  readonly records: readonly unknown[];
  /** Counts from 1. */
  readonly number: number;
  /** Of this page and those before it. */
  readonly recordsSoFar: number;
}

export interface Paginator {
  readonly first: PageRequest;
  next(page: FetchedPage): PageRequest | undefined;
}

export function paginatorFor(pagination: Pagination, start: PageRequest): Paginator {
  switch (pagination.type) {
    case 'none':
      return { first: start, next: () => undefined };
    case 'link':
      return byLinks(start, ({ headers }) => nextLink(headers));
    case 'next':
      return byLinks(start, (page) => tokenAt(page, pagination.path ?? 'next'));
    case 'cursor':
      return byTokens(start, pagination);
    case 'page':
      return byCounting(start, pagination, ({ number }) => number);
    case 'offset':
      // The API may give fewer records than were asked for, so the step is what came.
      return byCounting(start, pagination, ({ recordsSoFar }) => recordsSoFar);
  }
}

function byLinks(start: PageRequest, linkOf: (page: FetchedPage) => string | undefined): Paginator {
  return {
    first: start,
    next(page) {
      const link = linkOf(page);
      return link === undefined ? undefined : { ...start, url: resolveLink(link, page.url) };
    },
  };
}

function byTokens(start: PageRequest, pagination: CursorPagination): Paginator {
  const { path = 'next_cursor', param = 'cursor', hasMore } = pagination;
  return {
    first: start,
    next(page) {
      const more = flagAt(page, hasMore);
      if (more === false) return undefined;
      const token = tokenAt(page, path);
      if (token === undefined && more) throw lacking(page, 'token', path);
      if (token === undefined) return undefined;
      const given = valueAt(page.json, path);
      return withParam(start, param, isLosslessNumber(given) ? given : token);
    },
  };
}

function byCounting(
  start: PageRequest,
  pagination: PagePagination | OffsetPagination,
  passed: (page: FetchedPage) => number,
): Paginator {
  const { type, param = type, first = type === 'page' ? 1 : 0, total, hasMore } = pagination;
  const totalPages = type === 'page' ? pagination.totalPages : undefined;
  // An empty answer often lacks the count, and must not pass for the end because of that.
  let promised = 0;
  return {
    first: withParam(start, param, first),
    next(page) {
      const countPath = totalPages ?? total;
      if (countPath) promised = countAt(page.json, countPath) ?? promised;
      const hasContent = page.json !== undefined;
      const next = withParam(start, param, first + passed(page));
      // An API that filters after it has cut its pages can have an empty one in the middle.
      if (totalPages)
        return page.number < (hasContent ? totalAt(page, totalPages) : promised) ? next : undefined;
      const more = flagAt(page, hasMore);
      if (more !== undefined) return more ? next : undefined;
      if (page.records.length > 0)
        return total && page.recordsSoFar >= totalAt(page, total) ? undefined : next;
      requireTotal(page, promised);
      return undefined;
    },
  };
}

function requireTotal({ url, recordsSoFar }: FetchedPage, total: number): void {
  if (recordsSoFar >= total) return;
  // It is not permanent, since the records may have changed during the pull.
  throw new PipelineExecutionError(
    `The pages of ${placeOf(url)} ended after ${recordsSoFar} of ${total} records.`,
    {
      suggestion:
        'Check paginate.first, and whether the API limits how deep it pages. If its total is an estimate, drop paginate.total.',
    },
  );
}

function tokenAt(page: FetchedPage, path: string): string | undefined {
  const value = valueAt(page.json, path);
  const token = textAt(page.json, path);
  if (token === undefined && value) throw lacking(page, 'text or number', path);
  return token;
}

function flagAt(page: FetchedPage, path: string | undefined): boolean | undefined {
  if (path === undefined || page.json === undefined) return undefined;
  const flag = valueAt(page.json, path);
  if (typeof flag !== 'boolean') throw lacking(page, 'true or false', path);
  return flag;
}

function totalAt(page: FetchedPage, path: string): number {
  const total = countAt(page.json, path);
  if (total === undefined) throw lacking(page, 'count', path);
  return total;
}

function lacking({ url, number }: FetchedPage, what: string, path: string): PermanentError {
  return new PermanentError(`Page ${number} of ${placeOf(url)} has no ${what} at ${path}.`, {
    suggestion: 'Fix that path in paginate.',
  });
}
