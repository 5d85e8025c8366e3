import { Duration, RemovalPolicy } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table, TableEncryption } from 'aws-cdk-lib/aws-dynamodb';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { type IKey, Key } from 'aws-cdk-lib/aws-kms';
import { BlockPublicAccess, Bucket, BucketEncryption, type IBucket } from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { Plan } from '../../pipeline/plan.ts';
import type { SteplakeProps } from '../props.ts';
import { acknowledge } from './acknowledge.ts';
import { stageSuffix } from './deployed-plan.ts';

type Access = 'read' | 'write' | 'delete';

const OBJECT_ACTIONS: Record<Access, string[]> = {
  read: ['s3:GetObject'],
  write: ['s3:PutObject', 's3:AbortMultipartUpload'],
  delete: ['s3:DeleteObject'],
};

/** The resources that hold data. Its construct ids are pinned by a test: a new one would replace the resource. */
export class Storage extends Construct {
  readonly key: IKey;
  readonly lake: IBucket;
  readonly lakePrefix: string;
  readonly landing: IBucket;
  readonly landingPrefix: string;
  readonly ledger: Table;

  constructor(scope: Construct, props: SteplakeProps, plan: Plan) {
    super(scope, 'Storage');
    this.key =
      props.encryptionKey ??
      new Key(this, 'Key', { enableKeyRotation: true, removalPolicy: RemovalPolicy.RETAIN });
    this.lake = props.lakeBucket ?? this.bucket('Lake');
    this.lakePrefix = asFolder(props.lakePrefix ?? plan.name) + asFolder(stageSuffix(plan, ''));
    this.landing = props.landingBucket ?? this.bucket('Landing');
    this.landingPrefix = asFolder(props.landingPrefix ?? '');
    // A construct whose stage is changed must not go on with the other stage's records.
    this.ledger = new Table(this, `Ledger${stageSuffix(plan, '-')}`, {
      partitionKey: { name: 'pk', type: AttributeType.STRING },
      sortKey: { name: 'sk', type: AttributeType.STRING },
      billingMode: BillingMode.PAY_PER_REQUEST,
      encryption: TableEncryption.CUSTOMER_MANAGED,
      encryptionKey: this.key,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      removalPolicy: RemovalPolicy.RETAIN,
    });
  }

  grantLake(grantee: IGrantable, access: readonly Access[], folder: string = ''): Grant {
    return grantBucket(grantee, this.lake, this.lakePrefix + folder, access);
  }

  grantLanding(grantee: IGrantable): Grant {
    return grantBucket(grantee, this.landing, this.landingPrefix, ['read']);
  }

  /** Nothing in the ledger is ever deleted, so nobody is allowed to. */
  grantLedger(grantee: IGrantable, access: 'read' | 'write'): void {
    this.ledger.grant(
      grantee,
      'dynamodb:GetItem',
      'dynamodb:Query',
      ...(access === 'write' ? ['dynamodb:PutItem'] : []),
    );
    this.key.grantDecrypt(grantee);
  }

  private bucket(id: string): Bucket {
    const bucket = new Bucket(this, id, {
      encryption: BucketEncryption.KMS,
      encryptionKey: this.key,
      // Without it, every object read or written is a billed call to KMS.
      bucketKeyEnabled: true,
      enforceSSL: true,
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      // A worker that is killed in mid-upload leaves parts that no listing shows.
      lifecycleRules: [{ abortIncompleteMultipartUploadAfter: Duration.days(1) }],
      removalPolicy: RemovalPolicy.RETAIN,
    });
    acknowledge(
      bucket,
      'S1',
      'Access logs belong in a bucket that the account chooses. Pass your own bucket to have them.',
    );
    return bucket;
  }
}

function grantBucket(
  grantee: IGrantable,
  bucket: IBucket,
  prefix: string,
  access: readonly Access[],
): Grant {
  // Listing is granted on the whole bucket. With a condition on it, S3 would report a missing key as 403.
  Grant.addToPrincipal({ grantee, actions: ['s3:ListBucket'], resourceArns: [bucket.bucketArn] });
  // A multipart upload decrypts too.
  if (access.includes('read') || access.includes('write'))
    bucket.encryptionKey?.grantDecrypt(grantee);
  if (access.includes('write')) bucket.encryptionKey?.grant(grantee, 'kms:GenerateDataKey');
  const actions = access.flatMap((kind) => OBJECT_ACTIONS[kind]);
  return Grant.addToPrincipal({
    grantee,
    actions,
    resourceArns: [bucket.arnForObjects(`${prefix}*`)],
  });
}

function asFolder(prefix: string): string {
  const trimmed = prefix.replace(/^\/+|\/+$/g, '');
  return trimmed && `${trimmed}/`;
}
