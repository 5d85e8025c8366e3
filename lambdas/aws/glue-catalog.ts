import {
  CreateTableCommand,
  DeleteTableCommand,
  type GlueClient,
  paginateGetTables,
  type TableInput,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import type { AwsSettings } from '../../pipeline/aws-settings.ts';
import type { EntityKey } from '../../pipeline/names.ts';

/** Registers the tables that Glue lacks, or has at another location, as `layer_name`. */
export async function registerTables(
  glue: GlueClient,
  settings: AwsSettings,
  entities: readonly EntityKey[],
): Promise<void> {
  const DatabaseName = settings.glueDatabase;
  const locations = new Map<string | undefined, string | undefined>();
  for await (const { TableList = [] } of paginateGetTables({ client: glue }, { DatabaseName })) {
    for (const table of TableList) locations.set(table.Name, table.StorageDescriptor?.Location);
  }

  for (const key of entities) {
    const TableInput = deltaTable(key, settings);
    if (!locations.has(TableInput.Name))
      await glue.send(new CreateTableCommand({ DatabaseName, TableInput }));
    else if (locations.get(TableInput.Name) !== TableInput.StorageDescriptor?.Location) {
      await glue.send(new UpdateTableCommand({ DatabaseName, TableInput }));
    }
  }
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

/** In this form Athena takes the columns from the Delta log, so Glue's copy can never be stale. */
function deltaTable(key: EntityKey, { lakeBucket, lakePrefix }: AwsSettings): TableInput {
  const location = `s3://${lakeBucket}/${lakePrefix}${key.replace(':', '/')}`;
  return {
    Name: key.replace(':', '_'),
    TableType: 'EXTERNAL_TABLE',
    PartitionKeys: [],
    Parameters: { EXTERNAL: 'TRUE', 'spark.sql.sources.provider': 'delta' },
    StorageDescriptor: {
      Columns: [{ Name: 'col', Type: 'array<string>' }],
      Location: location,
      SerdeInfo: { Parameters: { path: location, 'serialization.format': '1' } },
    },
  };
}
