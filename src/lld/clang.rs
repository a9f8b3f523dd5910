#[derive(serde::Serialize, serde::Deserialize)]
pub struct Target;
impl Target {
    pub fn of(_: &[u8], _: Option<&crate::ir::Module>) -> Self {
        Self
    }
}
