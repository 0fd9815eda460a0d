<?php

namespace App\Controller;

use Doctrine\DBAL\Connection;
use Symfony\Bundle\FrameworkBundle\Controller\AbstractController;

class ProductController extends AbstractController
{
    public function home(Connection $db)
    {
        $products = $db->fetchAllAssociative('SELECT * FROM products ORDER BY id LIMIT 10');
        return $this->render('products/list.html.twig', ['products' => $products]);
    }

    public function show(Connection $db, int $id)
    {
        $product = $db->fetchAssociative('SELECT * FROM products WHERE id = ?', [$id]);
        return $this->render('products/show.html.twig', ['product' => $product]);
    }

    public function category(Connection $db, string $slug)
    {
        $products = $db->fetchAllAssociative('SELECT * FROM products WHERE category = ? LIMIT 30', [$slug]);
        return $this->render('products/list.html.twig', ['products' => $products]);
    }
}
