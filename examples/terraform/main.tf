# Run `fairlead terraform install`, then `tofu init` and `tofu apply` here. docs/guides/terraform.md has the rest.

terraform {
  required_providers {
    fairlead = { source = "fairlead.dev/fairlead/fairlead" }
  }
}

variable "namespace" {
  default = "demo"
}

variable "manifests" {
  default = "../claim-and-lease"
}

variable "repository" {
  description = "A clone of Fairlead that a controller can read. Without it, no Application is made."
  type        = string
  default     = null
}

variable "application_namespace" {
  default = "fairlead"
}

# With nothing about the cluster here, it uses the usual kubeconfig.
provider "fairlead" {
  application_namespace = var.application_namespace
}

# This needs no controller.
resource "fairlead_sync" "store" {
  name             = "store"
  namespace        = var.namespace
  create_namespace = true
  path             = var.manifests
}

resource "fairlead_application" "page" {
  count = var.repository == null ? 0 : 1

  metadata {
    name = "page"
  }

  spec {
    source {
      repo_url = var.repository
      path     = "examples/gitops/app"
    }
    destination {
      server    = "https://kubernetes.default.svc"
      namespace = "${var.namespace}-page"
    }
    sync_policy {
      automated {
        prune     = true
        self_heal = true
      }
      sync_options = ["CreateNamespace=true"]
    }
  }

  wait = true
  # A sync that has failed ends the apply 5 s later with its cause, and not at the timeout.
  failed_phase_retry_limit = 5
}

output "objects" {
  value = keys(fairlead_sync.store.objects)
}

output "health" {
  value = one(fairlead_application.page[*].status[0].health[0].status)
}
