// The functions and macros of DuckDB that are not row-wise. Asking its catalog takes longer than a
// small refresh, so they are listed here, and a test holds the lists to the catalog.

const namesIn = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const AGGREGATES = namesIn(`
  any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null
  arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and
  bit_or bit_xor bitstring_agg bool_and bool_or combine_aggr corr count count_if count_star
  countif covar_pop covar_samp decimal_average entropy favg first fsum geomean geometric_mean
  group_concat histogram histogram_exact json_group_array json_group_object json_group_structure
  kahan_sum kurtosis kurtosis_pop last list listagg lttb mad max max_by mean median min min_by
  mode product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept
  regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop
  stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp variance
  variant_group_array variant_group_object wavg weighted_avg`);

/** Those that turn one row into several. */
export const UNNESTING = namesIn(`
  generate_subscripts regexp_split_to_table unlist unnest`);

/** `error` is left out: it is volatile only so that it is never called ahead of time. */
export const VOLATILE = namesIn(`
  current_connection_id current_query current_query_id current_transaction_id currval
  gen_random_uuid nextval pg_sleep random setseed setval sleep_ms stats uuid uuidv4 uuidv7
  vector_type write_log`);
