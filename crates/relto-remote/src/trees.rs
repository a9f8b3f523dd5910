//! Inputs that many actions share. They are described and uploaded once, however many they are.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use relto_base::threads::lock;
use relto_engine::action::Input;
use tokio::sync::OnceCell;

use super::action::Folder;
use super::blob::Blob;
use super::fault::Result;
use super::upload::Uploader;

pub struct Tree {
    /// Its subfolders stand by their digests, so it is cheap to copy.
    pub folder: Folder,
    blobs: Vec<Blob>,
    uploaded: OnceCell<()>,
    /// Keeps the address by which it is found from being used again.
    _inputs: Arc<[Input]>,
}

impl Tree {
    /// With `again`, the server is asked anew what it has.
    pub async fn upload(&self, uploader: &Arc<Uploader>, again: bool) -> Result<()> {
        if again {
            uploader.doubt(&self.blobs);
            return uploader.ensure(&self.blobs).await;
        }
        self.uploaded.get_or_try_init(|| uploader.ensure(&self.blobs)).await.copied()
    }
}

#[derive(Default)]
pub struct Trees(Mutex<HashMap<usize, Arc<Tree>>>);

impl Trees {
    pub fn of(&self, inputs: &Arc<[Input]>) -> Result<Arc<Tree>> {
        let (mut trees, address) = (lock(&self.0), inputs.as_ptr().addr());
        if let Some(tree) = trees.get(&address) {
            return Ok(tree.clone());
        }
        let (mut folder, mut blobs) = (Folder::default(), Vec::new());
        folder.add_inputs(inputs, &mut blobs)?;
        folder.seal(&mut blobs);
        let tree = Tree { folder, blobs, uploaded: OnceCell::new(), _inputs: inputs.clone() };
        Ok(trees.entry(address).or_insert(Arc::new(tree)).clone())
    }
}
