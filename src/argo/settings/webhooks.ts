/** The hosts whose webhooks have a secret in `argocd-secret`, as in `webhook.github.secret`. */
export const WEBHOOK_HOSTS = ["github", "gitlab", "gitea", "gogs"] as const;

export type WebhookHost = (typeof WEBHOOK_HOSTS)[number];
