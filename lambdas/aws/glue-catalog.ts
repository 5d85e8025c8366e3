import {
  CreateTableCommand,
  DeleteTableCommand,
  type GlueClient,
  paginateGetTables,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import pMap from 'p-map';
import type { AwsSettings } from '../../pipeline/aws-settings.ts';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { folderOf } from '../../pipeline/lake-folders.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { Table } from '../lake/table.ts';
import { readTableHead } from '../lake/table-head.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { type GlueDescriptions, glueDescriptionsOf } from './glue-descriptions.ts';

/** The parameter of a Glue table that tells which descriptions it has. */
const DESCRIBED = 'steplake.described';

/** Registers the tables that Glue lacks, or has with another location or descriptions, as `layer_name`. */
export async function registerTables(
  glue: GlueClient,
  settings: AwsSettings,
  entities: readonly EntityKey[],
  lake?: ObjectStore,
): Promise<void> {
  const DatabaseName = settings.glueDatabase;
  const registered = new Map<string | undefined, string>();
  for await (const { TableList = [] } of paginateGetTables({ client: glue }, { DatabaseName })) {
    for (const table of TableList) registered.set(table.Name, identityOf(table));
  }

  const stamps = await pMap(entities, (key) => lake && stampOf(lake, key), {
    concurrency: PARALLEL_TRANSFERS,
  });
  for (const [index, key] of entities.entries()) {
    const stamp = stamps[index];
    const bare = deltaTable(key, settings, stamp);
    if (registered.get(bare.Name) === identityOf(bare)) continue;
    const TableInput =
      lake && stamp
        ? deltaTable(key, settings, stamp, glueDescriptionsOf(await Table.open(lake, key)))
        : bare;
    if (registered.has(bare.Name))
      await glue.send(new UpdateTableCommand({ DatabaseName, TableInput }));
    else await glue.send(new CreateTableCommand({ DatabaseName, TableInput }));
  }
}

function identityOf({
  StorageDescriptor,
  Parameters,
}: Pick<TableInput, 'StorageDescriptor' | 'Parameters'>): string {
  return JSON.stringify([StorageDescriptor?.Location, Parameters?.[DESCRIBED]]);
}

/** Undefined for a table without descriptions. */
async function stampOf(lake: ObjectStore, key: EntityKey): Promise<string | undefined> {
  const { state } = (await readTableHead(lake, key)) ?? (await Table.open(lake, key));
  const { table, columns } = state.described ?? {};
  return table || columns ? fingerprint([table, columns]) : undefined;
}

export async function unregisterTable(
  glue: GlueClient,
  { glueDatabase }: AwsSettings,
  key: EntityKey,
): Promise<void> {
  try {
    await glue.send(
      new DeleteTableCommand({ DatabaseName: glueDatabase, Name: key.replace(':', '_') }),
    );
  } catch (error) {
    if ((error as Error).name !== 'EntityNotFoundException') throw error;
  }
}

/** In this form Athena takes the columns from the Delta log. Glue lists them only to hold comments. */
function deltaTable(
  key: EntityKey,
  { lakeBucket, lakePrefix }: AwsSettings,
  stamp: string | undefined,
  { description, columns }: GlueDescriptions = {},
): TableInput {
  const location = `s3://${lakeBucket}/${lakePrefix}${folderOf(key)}`;
  return {
    Name: key.replace(':', '_'),
    Description: description,
    TableType: 'EXTERNAL_TABLE',
    PartitionKeys: [],
    Parameters: {
      EXTERNAL: 'TRUE',
      'spark.sql.sources.provider': 'delta',
      ...(stamp && { [DESCRIBED]: stamp }),
    },
    StorageDescriptor: {
      Columns: columns ?? [{ Name: 'col', Type: 'array<string>' }],
      Location: location,
      SerdeInfo: { Parameters: { path: location, 'serialization.format': '1' } },
    },
  };
}
