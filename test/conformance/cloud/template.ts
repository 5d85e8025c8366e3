const PLACE = 'us-east-1:123456789012';

/** A synthesized template with its references filled in. Each resource is named by its logical id. */
export class ResolvedTemplate {
  constructor(private readonly template) {}

  /** `[logical id, resolved properties]` of each resource of a type. */
  all(type: string) {
    const ofType = Object.entries(this.template.Resources).filter(
      ([, resource]) => resource.Type === type,
    );
    return ofType.map(([id, { Properties }]) => [id, this.resolve(Properties)]);
  }

  /** Whether a role's policies allow an action on a resource. Statements with conditions never count. */
  allows(role: string, action: string, resource: string) {
    const matches = (patterns, value) =>
      [patterns].flat().some((pattern) => wildcard(pattern).test(value));
    return this.all('AWS::IAM::Policy')
      .filter(([, { Roles }]) => Roles.includes(role))
      .flatMap(([, { PolicyDocument }]) => PolicyDocument.Statement)
      .some(
        (s) =>
          s.Effect === 'Allow' &&
          !s.Condition &&
          matches(s.Action, action) &&
          matches(s.Resource, resource),
      );
  }

  private resolve(value) {
    if (Array.isArray(value)) return value.map((item) => this.resolve(item));
    if (typeof value !== 'object' || value === null) return value;
    if (value.Ref) return this.ref(value.Ref);
    if (value['Fn::GetAtt']) return this.attribute(...value['Fn::GetAtt']);
    if (value['Fn::Join']) return this.resolve(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
    if (value['Fn::Split']) return this.resolve(value['Fn::Split'][1]).split(value['Fn::Split'][0]);
    if (value['Fn::Select']) return this.resolve(value['Fn::Select'][1])[value['Fn::Select'][0]];
    if (value['Fn::Sub'])
      return value['Fn::Sub'].replace(/\$\{(.*?)\}/g, (_, name) => this.ref(name));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, this.resolve(item)]),
    );
  }

  private ref(id: string) {
    const pseudo = {
      'AWS::Partition': 'aws',
      'AWS::Region': 'us-east-1',
      'AWS::AccountId': '123456789012',
      'AWS::URLSuffix': 'amazonaws.com',
    };
    const { Type, Properties } = this.template.Resources[id] ?? {};
    const special = {
      'AWS::S3::Bucket': id.toLowerCase(),
      'AWS::SQS::Queue': `https://sqs.us-east-1.amazonaws.com/123456789012/${id}`,
      'AWS::SNS::Topic': `arn:aws:sns:${PLACE}:${id}`,
      'AWS::StepFunctions::StateMachine': `arn:aws:states:${PLACE}:stateMachine:${Properties?.StateMachineName}`,
    };
    return pseudo[id] ?? special[Type] ?? id;
  }

  private attribute(id: string, name: string) {
    const { Type, Properties } = this.template.Resources[id];
    if (name !== 'Arn') return Properties.StateMachineName ?? id;
    const arns = {
      'AWS::S3::Bucket': `arn:aws:s3:::${id.toLowerCase()}`,
      'AWS::SQS::Queue': `arn:aws:sqs:${PLACE}:${id}`,
      'AWS::DynamoDB::Table': `arn:aws:dynamodb:${PLACE}:table/${id}`,
      'AWS::Lambda::Function': `arn:aws:lambda:${PLACE}:function:${id}`,
      'AWS::Logs::LogGroup': `arn:aws:logs:${PLACE}:log-group:${id}:*`,
    };
    return arns[Type] ?? this.ref(id);
  }
}

function wildcard(pattern: string) {
  return new RegExp(
    `^${pattern.replace(/[.+?^${}()|[\]\\]/g, '\\$&').replaceAll('*', '.*')}$`,
    's',
  );
}
