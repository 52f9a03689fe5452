resource "argocd_project" "team" {
  metadata {
    name   = "team"
    labels = { owner = "payments" }
  }
  spec {
    source_repos      = ["*"]
    source_namespaces = []
    signature_keys    = ["4AEE18F83AFDEB23"]
    destination {
      server    = "https://kubernetes.default.svc"
      namespace = "*"
    }
    destination {
      name      = "staging"
      namespace = "shop"
    }
    cluster_resource_whitelist {
      group = ""
      kind  = "Namespace"
    }
    orphaned_resources {
      warn = false
    }
    role {
      name     = "ci"
      policies = ["p, proj:team:ci, applications, sync, team/*, allow"]
    }
    sync_window {
      kind         = "deny"
      schedule     = "0 22 * * *"
      duration     = "1h"
      applications = ["*"]
      manual_sync  = false
    }
  }
}

resource "argocd_repository" "shop" {
  repo     = "https://git.example.com/shop.git"
  project  = argocd_project.team.id
  username = "deploy"
  password = "repository-password"
}

resource "argocd_repository_credentials" "all" {
  url      = "https://git.example.com/teams"
  username = "robot"
  password = "credentials-password"
}

resource "argocd_cluster" "staging" {
  server     = "https://staging.example.com/"
  name       = "staging"
  namespaces = ["shop", "blog"]
  metadata {
    labels = { env = "staging" }
  }
  config {
    bearer_token = "cluster-token"
    tls_client_config {
      insecure = true
    }
  }
}

resource "argocd_application_set" "shops" {
  metadata {
    name = "shops"
  }
  spec {
    go_template = true
    generator {
      matrix {
        generator {
          list {
            elements = [{ size = "small" }]
          }
        }
        generator {
          merge {
            merge_keys = ["server"]
            generator {
              clusters {}
            }
            generator {
              clusters {
                selector {
                  match_labels = { env = "staging" }
                }
              }
            }
          }
        }
      }
    }
    template {
      metadata {
        name = "shop-{{.name}}"
      }
      spec {
        project = argocd_project.team.id
        source {
          repo_url = argocd_repository.shop.repo
        }
        destination {
          server    = "{{.server}}"
          namespace = "shop"
        }
        sync_policy {
          automated {
            prune = true
          }
        }
      }
    }
  }
}

output "values" {
  value = [
    argocd_project.team.spec[0].description,
    argocd_repository.shop.name,
    argocd_repository.shop.connection_state_status,
    argocd_cluster.staging.info[0].connection_state[0].status,
    argocd_cluster.staging.id,
    argocd_application_set.shops.id,
  ]
}
