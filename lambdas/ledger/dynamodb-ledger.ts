import { randomUUID } from 'node:crypto';
import {
  type AttributeValue,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  paginateQuery,
} from '@aws-sdk/client-dynamodb';
import { fromStoredJson, toStoredJson } from '../store/stored-json.ts';
import type { Ledger, LedgerKey, LedgerRecord, ListOptions } from './ledger.ts';

type Item = Record<string, AttributeValue>;

export class DynamoDbLedger implements Ledger {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly tableName: string,
  ) {}

  async get<Value>(key: LedgerKey): Promise<LedgerRecord<Value> | undefined> {
    const { Item } = await this.client.send(
      new GetItemCommand({ TableName: this.tableName, Key: toKey(key), ConsistentRead: true }),
    );
    return Item && toRecord(Item);
  }

  async compareAndSet(key: LedgerKey, revision: number, value: object): Promise<boolean> {
    const writeId = { S: randomUUID() };
    const unchanged = revision === 0 ? 'attribute_not_exists(#revision)' : '#revision = :revision';
    // When a reply is lost the SDK sends the write again. The write's id lets that repeat succeed.
    const alreadyLanded = '#writeId = :writeId';
    const command = new PutItemCommand({
      TableName: this.tableName,
      Item: {
        ...toKey(key),
        revision: { N: String(revision + 1) },
        writeId,
        json: { S: toStoredJson(value) },
      },
      ConditionExpression: `${unchanged} OR ${alreadyLanded}`,
      ExpressionAttributeNames: { '#revision': 'revision', '#writeId': 'writeId' },
      ExpressionAttributeValues: {
        ':writeId': writeId,
        ...(revision > 0 && { ':revision': { N: String(revision) } }),
      },
    });
    try {
      await this.client.send(command);
      return true;
    } catch (error) {
      if ((error as Error).name === 'ConditionalCheckFailedException') return false;
      throw error;
    }
  }

  async list<Value>(
    partition: string,
    prefix: string,
    { descending = false, limit }: ListOptions = {},
  ): Promise<LedgerRecord<Value>[]> {
    const records: LedgerRecord<Value>[] = [];
    const query = {
      TableName: this.tableName,
      KeyConditionExpression: '#pk = :pk AND begins_with(#sk, :prefix)',
      ExpressionAttributeNames: { '#pk': 'pk', '#sk': 'sk' },
      ExpressionAttributeValues: { ':pk': { S: partition }, ':prefix': { S: prefix } },
      ConsistentRead: true,
      ScanIndexForward: !descending,
    };
    for await (const { Items = [] } of paginateQuery(
      { client: this.client, pageSize: limit },
      query,
    )) {
      records.push(...Items.map((item) => toRecord<Value>(item)));
      if (limit !== undefined && records.length >= limit) return records.slice(0, limit);
    }
    return records;
  }
}

function toKey({ partition, id }: LedgerKey): Item {
  return { pk: { S: partition }, sk: { S: id } };
}

function toRecord<Value>({ sk, revision, json }: Item): LedgerRecord<Value> {
  const id = sk?.S as string;
  const value = fromStoredJson<Value>(json?.S as string, `Ledger record ${id}`);
  return { id, value, revision: Number(revision?.N) };
}
