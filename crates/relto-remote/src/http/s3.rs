//! Where a bucket is and who asks, by AWS's usual variables and files.

use std::path::PathBuf;
use std::sync::Arc;

use ini::{Ini, Properties};
use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpRequest, HttpRequestBody};
use relto_base::digest::Digest;
use relto_base::env::variable;
use reqwest::Method;
use tonic::codegen::http::{HeaderMap, HeaderValue};

use crate::fault::{Fault, Result, root_cause};

pub struct Bucket {
    /// The web address of the cache's folder in it.
    pub folder: String,
    region: String,
    /// With none, requests are not signed.
    credentials: Option<AwsCredentialProvider>,
}

impl Bucket {
    /// `path` is `BUCKET/FOLDER`. Only if it `may_ask_cloud` do credentials come from the metadata
    /// service of an instance or a container.
    pub fn new(path: &str, may_ask_cloud: bool) -> Result<Self> {
        let profile = Profile::read()?;
        let region = (text("AWS_REGION").or_else(|| text("AWS_DEFAULT_REGION")))
            .or_else(|| profile.get("region"))
            .unwrap_or("us-east-1".into());
        let endpoint = (text("AWS_ENDPOINT_URL_S3").or_else(|| text("AWS_ENDPOINT_URL")))
            .or_else(|| profile.get("endpoint_url"));
        let (name, inner) = path.split_once('/').unwrap_or((path, ""));
        let folder = match endpoint {
            Some(endpoint) if !endpoint.contains("://") => {
                return Err(Fault::local("AWS_ENDPOINT_URL must start with https:// or http://"));
            }
            Some(endpoint) => format!("{}/{path}", endpoint.trim_end_matches('/')),
            // AWS's certificate does not cover a name with a dot.
            None if name.contains('.') => format!("https://s3.{region}.amazonaws.com/{path}"),
            None => format!("https://{name}.s3.{region}.amazonaws.com/{inner}"),
        };

        let has_identity = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"].map(text);
        let credentials = match (keys(text)?, keys(|name| profile.get(&name.to_lowercase()))?) {
            (Some(keys), _) | (_, Some(keys)) => Some(keys),
            // With both of those variables, `object_store` looks no further.
            _ if may_ask_cloud || has_identity.iter().all(Option::is_some) => {
                let store = AmazonS3Builder::from_env().with_bucket_name(name).build();
                Some(store.map_err(no_credentials)?.credentials().clone())
            }
            _ => None,
        };
        Ok(Self { folder, region, credentials })
    }

    /// `headers`, with the signature of the request that they are for.
    pub async fn signed(
        &self,
        method: &Method,
        url: &str,
        headers: HeaderMap,
        body: &[u8],
    ) -> Result<HeaderMap> {
        let Some(credentials) = &self.credentials else { return Ok(headers) };
        let credential = credentials.get_credential().await.map_err(no_credentials)?;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = url.parse().map_err(Fault::local)?;
        (*request.method_mut(), *request.headers_mut()) = (method.clone(), headers);
        // The signer panics on what it cannot put in a header or read as an address.
        let sent = [&credential.key_id, &self.region].into_iter().chain(&credential.token);
        if sent.map(HeaderValue::try_from).any(|value| value.is_err()) {
            return Err(Fault::local(
                "AWS's credentials hold a character that HTTP does not allow",
            ));
        }
        reqwest::Url::parse(url).map_err(Fault::local)?;
        AwsAuthorizer::new(&credential, "s3", &self.region)
            .try_authorize(&mut request, Some(&Digest::of(body).0))
            .map_err(no_credentials)?;
        Ok(request.into_parts().0.headers)
    }
}

fn text(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().trim().into())
}

fn keys(get: impl Fn(&str) -> Option<String>) -> Result<Option<AwsCredentialProvider>> {
    match ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(get) {
        [Some(key_id), Some(secret_key), token] => {
            let credential = AwsCredential { key_id, secret_key, token };
            Ok(Some(Arc::new(StaticCredentialProvider::new(credential))))
        }
        [None, None, _] => Ok(None),
        _ => Err(Fault::local("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together")),
    }
}

fn no_credentials(error: object_store::Error) -> Fault {
    Fault::local(root_cause(&error)).during("getting AWS's credentials")
}

/// The chosen section of AWS's two files.
struct Profile(Vec<Properties>);

impl Profile {
    fn read() -> Result<Self> {
        let chosen = text("AWS_PROFILE");
        let name = chosen.as_deref().unwrap_or("default");
        let section = |variable_name: &str, file: &str, title: &str| {
            let path = variable(variable_name).map(PathBuf::from);
            let path = path.or_else(|| Some(std::env::home_dir()?.join(".aws").join(file)))?;
            Ini::load_from_file_noescape(path).ok()?.delete(Some(title))
        };
        let title = if name == "default" { name.into() } else { format!("profile {name}") };
        let found = [
            section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
            section("AWS_CONFIG_FILE", "config", &title),
        ];
        if chosen.is_some() && found.iter().all(Option::is_none) {
            return Err(Fault::local(format_args!("AWS_PROFILE names {name}, which no file has")));
        }
        Ok(Self(found.into_iter().flatten().collect()))
    }

    fn get(&self, key: &str) -> Option<String> {
        self.0.iter().find_map(|section| section.get(key)).map(String::from)
    }
}
