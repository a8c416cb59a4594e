//! The installed plugins, and validation.

use axum::Json;
use axum::extract::{Path, State};
use klamm_runtime::validation::{Described, Validation};
use klamm_runtime::{Control, PluginKind};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use super::body::{Body, Flat, Params, flag, param, submitted};
use crate::error::{ApiError, Reply};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_plugins))
        .routes(routes!(get_definitions))
        .routes(routes!(validate))
}

#[derive(Serialize, ToSchema)]
struct Plugin {
    class: String,
    #[serde(rename = "type")]
    kind: PluginKind,
    version: String,
}

/// The installed connectors, or all plugins
#[utoipa::path(get, path = "/connector-plugins", tag = "plugins", params(("connectorsOnly" = Option<bool>, Query)),
    responses((status = 200, body = Vec<Plugin>)))]
async fn list_plugins(State(control): State<Control>, params: Params) -> Json<Vec<Plugin>> {
    let all = flag(&params, "connectorsOnly") == Some(false);
    let listed = control
        .plugins()
        .into_iter()
        .filter(|(kind, _)| all || kind.is_connector());
    let copies = listed.flat_map(|(kind, class)| {
        let versions = control.versions(&class).into_iter().rev();
        versions.map(move |version| Plugin {
            class: class.clone(),
            kind,
            version: version.into(),
        })
    });
    Json(copies.collect())
}

/// A plugin's settings
#[utoipa::path(get, path = "/connector-plugins/{plugin}/config", tag = "plugins",
    params(("plugin" = String, Path), ("version" = Option<String>, Query)),
    responses((status = 200, body = Vec<Described>), (status = "default", body = ApiError)))]
async fn get_definitions(
    State(control): State<Control>,
    Path(plugin): Path<String>,
    params: Params,
) -> Reply<Json<Vec<Described>>> {
    Ok(Json(
        control
            .definitions(&plugin, param(&params, "version"))
            .await?,
    ))
}

/// Checks a connector's configuration, and changes nothing
#[utoipa::path(put, path = "/connector-plugins/{plugin}/config/validate", tag = "plugins", params(("plugin" = String, Path)),
    request_body = BTreeMap<String, String>, responses((status = 200, body = Validation), (status = "default", body = ApiError)))]
async fn validate(
    State(control): State<Control>,
    Path(plugin): Path<String>,
    Body(config): Body<Flat>,
) -> Reply<Json<Validation>> {
    Ok(Json(
        control.validate(Some(&plugin), &submitted(config)?).await?,
    ))
}
