export const params = {
  url: 'http://127.0.0.1:8713',
  priority: 'urgent',
};
